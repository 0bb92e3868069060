/*
 * The trees of the verdict.
 *
 * A warm start keeps the base trees, those last grown on all rows, and grows a short second stage
 * anew on the labels added since and a sample of the old ones. So its work follows the new labels,
 * and the forest does not grow from month to month. The base is grown again once the new labels are
 * many, or when any label was removed or corrected, since the base would go on believing it.
 */
#include <math.h>

#include "core/logits.h"
#include "core/recipe.h"
#include "core/walker.h"

/* The base lasts until the labels added since are this share of those it was grown on. */
#define MOST_ADDED_SHARE 0.25

/* At full weight the base fits its rows so well that the second stage would learn nothing of them.
 */
#define BASE_WEIGHT 0.5f

#define SECOND_STAGE_ROUND_SHARE 0.4
#define OLD_ROWS_SAMPLED 3000

static BoostRow row_of(const Example *example) {
    return (BoostRow){
        .features = &example->row, .label = example->class_index > 0, .weight = example->weight};
}

static bool same_tree_options(const Options *a, const Options *b) {
    return a->method == b->method && a->trees == b->trees && a->tree_depth == b->tree_depth &&
           a->tree_rate == b->tree_rate && a->tree_columns == b->tree_columns &&
           a->tree_rows == b->tree_rows && a->seed == b->seed;
}

/* TF-IDF and components are learned again, which moves every value that the base splits on. */
static bool same_units(const Model *model, const Model *start) {
    return model->options.keep_vocabulary || !(reduction_rescales(&model->vocabulary.reduction) ||
                                               reduction_rescales(&start->vocabulary.reduction));
}

static bool keep_base(Model *model, const Dataset *dataset, const Model *start) {
    bool adapting = start->history.generation == model->history.generation;
    bool extended = start->verdict_trees.tree_count > start->base.trees;
    uint32_t kept = 0;

    for (uint32_t i = 0; i < dataset->count; i++)
        kept += dataset->examples[i].age != 0;
    if (!adapting && (!same_tree_options(&model->options, &start->options) ||
                      !same_units(model, start) || kept < start->history.examples ||
                      dataset->count > start->base.examples * (1 + MOST_ADDED_SHARE)))
        return false;
    model->base = start->base;
    return forest_inherit(&model->verdict_trees, &start->verdict_trees, start->base.trees,
                          extended ? 1 : BASE_WEIGHT,
                          vocabulary_columns_in(&start->vocabulary, &model->vocabulary));
}

/* The base's logit for each training example. */
static float *base_logits(const Model *model, const Dataset *dataset) {
    float *logits = MD_NEW(float, dataset->training_count);
    Walker *walker = walker_create(&model->verdict_trees, dataset->columns);

    for (uint32_t i = 0; i < dataset->training_count; i++) {
        md_progress("trees", i, dataset->training_count);
        walker_apply(&logits[i], walker, &dataset->examples[i].row);
    }
    return logits;
}

/* How much an old example deserves a place in the sample: more, the less sure the base is. */
static double importance(const Example *example, float logit) {
    return example->weight * sqrt(sigmoid(example->class_index > 0 ? -logit : logit));
}

/* A sampled example weighs as much as all that it stands for. */
static void grow_second_stage(Model *model, const Dataset *dataset, BoostProblem *problem) {
    uint32_t base_age = model->history.generation - model->base.generation;
    float *logits = base_logits(model, dataset);
    Rng rng = model_stream(model, STREAM_TREE_ROWS);
    double total = 0;
    Forest stage;

    for (uint32_t i = 0; i < dataset->training_count; i++)
        if (dataset->examples[i].age >= base_age)
            total += importance(&dataset->examples[i], logits[i]);
    for (uint32_t i = 0; i < dataset->training_count; i++) {
        const Example *e = &dataset->examples[i];
        double chance =
            e->age < base_age ? 1 : fmin(1, OLD_ROWS_SAMPLED * importance(e, logits[i]) / total);
        BoostRow row = row_of(e);

        if (!(rng_uniform(&rng) < chance))
            continue;
        row.weight /= (float)chance;
        row.start = logits[i];
        problem->rows[problem->count++] = row;
    }
    if (problem->count == 0)
        return;
    problem->rounds = (uint32_t)ceil(SECOND_STAGE_ROUND_SHARE * problem->rounds);
    boost_train(&stage, problem);
    forest_append(&model->verdict_trees, &stage);
}

void recipe_train_verdict(Model *model, const Dataset *dataset, const Model *start,
                          BoostProblem *problem) {
    if (start && keep_base(model, dataset, start)) {
        grow_second_stage(model, dataset, problem);
        return;
    }
    for (uint32_t i = 0; i < dataset->training_count; i++)
        problem->rows[problem->count++] = row_of(&dataset->examples[i]);
    branches_add_partial_rows(problem, &dataset->branches);
    boost_train(&model->verdict_trees, problem);
    model->base =
        (BaseTrees){model->verdict_trees.tree_count, dataset->count, model->history.generation};
}
