/* The mean over pairs of the distance within a family, or of max(0, margin - distance) across. */
#include <math.h>

#include "core/losses.h"

typedef struct PairLoss {
    LossTerm base;
    const Classes *classes;
    double margin;
} PairLoss;

static double apply(LossTerm *base, const Batch *batch) {
    const PairLoss *term = (const PairLoss *)base;
    size_t pairs = batch->size / 2;
    size_t apart = pairs * batch->width;
    double share = base->weight / (double)pairs;
    double loss = 0;

    for (size_t i = 0; i < pairs; i++) {
        const Example *row = batch->example[i];
        const Example *partner = batch->example[pairs + i];
        const float *z = batch->embedding + i * batch->width;
        float *gradient = batch->gradient + i * batch->width;
        bool akin = row == partner || (row->class_index == partner->class_index &&
                                       !class_is_unknown(term->classes, row->class_index));

        /* The small constant keeps the gradient finite between identical rows. */
        double distance = sqrt(kernels->squared_distance(z, z + apart, batch->width) + 1e-10);

        if (!akin && distance >= term->margin)
            continue;
        loss += share * (akin ? distance : term->margin - distance);

        float pull = (float)((akin ? share : -share) / distance);

        for (size_t k = 0; k < batch->width; k++) {
            gradient[k] += pull * (z[k] - z[apart + k]);
            gradient[apart + k] -= pull * (z[k] - z[apart + k]);
        }
    }
    return loss;
}

LossTerm *loss_of_pairs(const Trainer *trainer, double weight, double margin) {
    PairLoss *term = MD_NEW(PairLoss, 1);

    *term = (PairLoss){{.apply = apply, .weight = weight}, trainer->dataset->classes, margin};
    return &term->base;
}
