/* After ConL-BM: unlabelled rows join the contrast under the label of their nearest centroid. */
#include <math.h>

#include "core/adapt/terms.h"
#include "core/arrays.h"

/* The embedding moves as it trains, so each labelled row draws its centre this far after it. */
#define FOLLOWING 0.05f

typedef struct NearestCentreLoss {
    LossTerm base;
    LossTerm *contrast;
    float *centres; /* [classes][width] */
    uint32_t classes;
    Example *guessed;
    const Example **examples;
} NearestCentreLoss;

static uint32_t nearest_class(const NearestCentreLoss *term, const float *z, size_t width) {
    float least = INFINITY;
    uint32_t nearest = 0;

    for (uint32_t c = 0; c < term->classes; c++) {
        float distance = kernels->squared_distance(z, term->centres + c * width, width);

        if (distance < least) {
            least = distance;
            nearest = c;
        }
    }
    return nearest;
}

static double apply(LossTerm *base, const Batch *batch) {
    NearestCentreLoss *term = (NearestCentreLoss *)base;
    Batch whole = *batch;

    whole.size += batch->unlabelled;
    whole.unlabelled = 0;
    whole.example = term->examples;
    for (size_t i = 0; i < whole.size; i++) {
        const float *z = batch->embedding + i * batch->width;

        if (i < batch->size) {
            float *centre = term->centres + (size_t)batch->example[i]->class_index * batch->width;

            for (size_t k = 0; k < batch->width; k++)
                centre[k] += FOLLOWING * (z[k] - centre[k]);
        } else
            term->guessed[i].class_index = nearest_class(term, z, batch->width);
        term->examples[i] = i < batch->size ? batch->example[i] : &term->guessed[i];
    }
    return term->contrast->apply(term->contrast, &whole);
}

LossTerm *loss_of_nearest_centre(const Trainer *trainer, LossTerm *contrast, const float *centres) {
    NearestCentreLoss *term = MD_NEW(NearestCentreLoss, 1);
    uint32_t classes = class_count(trainer->dataset->classes);
    size_t width = stack_outputs(trainer->encoder->stack);

    *term = (NearestCentreLoss){{.apply = apply},
                                contrast,
                                array_copy(centres, classes * width * sizeof(float)),
                                classes,
                                MD_NEW(Example, trainer->batch_size),
                                MD_NEW(const Example *, trainer->batch_size)};
    return &term->base;
}
