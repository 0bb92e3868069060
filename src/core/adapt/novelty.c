#include "core/adapt/novelty.h"

#include <math.h>

#include "core/conformal.h"
#include "core/fit.h"
#include "core/latent.h"

/* The encoder cannot see a feature that has no column. Each adds this to the squared distance. */
#define UNSEEN_WEIGHT 0.1f

/* The logit of a row that is twice as far as the cut. */
#define SHARPNESS 4.0f

#define TINY 1e-6f

/* Distances are in units of the benign rows' median distance from their centre. */
float novelty_drift(Scorer *scorer) {
    const Model *model = scorer->model;
    float unit = fmaxf(model->centroids.median[0], model->centroids.spread[0]) + TINY;
    float least = latent_least_distance(scorer);

    return sqrtf(MD_CLAMP(least / (unit * unit), 0, 1 / TINY) +
                 UNSEEN_WEIGHT * scorer->sample.unseen);
}

float novelty_logit(Scorer *scorer) {
    float cut = scorer->model->novelty_cut;

    return SHARPNESS * (novelty_drift(scorer) - cut) / (cut + TINY);
}

void novelty_learn_cut(Model *model, Dataset *dataset) {
    calibration_learn(model, dataset);
    model->novelty_cut = drift_cut(model);
    if (isinf(model->novelty_cut))
        md_raise(FAULT_DATA, "A fifth of the distinct benign rows is held out. Label more of them.",
                 "method \"novelty\" needs %.0f calibration rows to set its cut, and has %u",
                 fmax(ceil(1 / model->options.drift_alpha) - 1, 1), model->calibration.drift_count);
}
