/* How much each example counts in training. */
#include <math.h>

#include "core/recipe.h"

/* Labels that a warm start adds describe the present. Their bonus fades with each later one. */
#define NEW_LABEL_BONUS 3.0f
#define BONUS_DECAY 0.9f

void recipe_weigh(Dataset *dataset, const Options *options) {
    const Classes *classes = dataset->classes;
    Example *end = dataset->examples + dataset->count;
    double side_weight[2] = {0};

    if (options->method == METHOD_CADE || options->method == METHOD_HCC) {
        for (Example *e = dataset->examples; e < end; e++)
            e->weight = (float)e->rows;
        return;
    }

    /* A repeated vector counts for more than a single one, but cannot drown the rest. */
    for (Example *e = dataset->examples; e < end; e++) {
        e->weight = 1 + logf((float)e->rows);
        if (e->age != AGE_OLD)
            e->weight *= 1 + NEW_LABEL_BONUS * powf(BONUS_DECAY, (float)e->age);
        side_weight[e->class_index > 0] += e->weight;
    }
    if (!classes->hierarchical || options->method == METHOD_NOVELTY)
        return;

    /* Halfway, on a log scale, between the sides' natural shares and equal ones. */
    double boost = pow(side_weight[0] / side_weight[1], 0.5);

    for (Example *e = dataset->examples; e < end; e++)
        e->weight *= e->class_index > 0 ? (float)boost : 1;
}
