/*
 * How much a row's label is worth. The published pseudo-loss takes the prediction as true, and
 * measures the row's loss against its nearest training rows by normalised embedding.
 */
#include <math.h>

#include "core/latent.h"

#define ODDS_SOFTENING 1.5
#define DRIFT_WEIGHT 0.1

/* Sums of squared distances, and the rows behind them. */
typedef struct Contrast {
    double sum;
    double rows;
} Contrast;

static float published_pseudo_loss(Scorer *scorer) {
    const Model *model = scorer->model;
    const References *references = &model->references;
    const Vicinity *near = latent_vicinity(scorer, (float)model->options.neighbors);
    uint32_t side = scorer_side(scorer);
    double margin = model->options.margin;
    double loss = model->options.classifier_weight * scorer_uncertainty(scorer);
    Contrast same = {0};
    Contrast other = {0};

    for (uint32_t i = 0; i < near->count; i++) {
        double rows = near->rows[i];
        double sum = rows * near->distance[i];

        if (side_of(&model->classes, references->class_index[near->reference[i]]) == side)
            same = (Contrast){same.sum + sum, same.rows + rows};
        else
            other = (Contrast){other.sum + sum, other.rows + rows};
    }
    if (same.rows > 0)
        loss += fmax(0, same.sum / same.rows - margin);
    if (other.rows > 0)
        loss += fmax(0, 2 * margin - other.sum / other.rows);
    return (float)loss;
}

/*
 * Roughly the chance that the verdict is wrong. The classifier's own odds are overconfident, and
 * say nothing of rows unlike any it has seen, so they are softened and joined by the drift.
 */
static float chance_of_error(Scorer *scorer) {
    double odds = pow(expm1(scorer_uncertainty(scorer)), 1 / ODDS_SOFTENING);
    double drift = scorer_drift(scorer).value;

    return (float)(odds / (1 + odds) + DRIFT_WEIGHT * drift * drift);
}

float scorer_pseudo_loss(Scorer *scorer) {
    Method method = scorer->model->options.method;

    if (method == METHOD_DREAM || method == METHOD_NOVELTY)
        return scorer_drift(scorer).value;
    return model_is_published(scorer->model) ? published_pseudo_loss(scorer)
                                             : chance_of_error(scorer);
}
