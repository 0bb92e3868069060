#include "core/conformal.h"

#include <math.h>

#define TIE_TOLERANCE 1e-5f

typedef struct Scores {
    const float *sorted;
    uint32_t count;
} Scores;

static Scores side_scores(const Model *model, uint32_t side) {
    const uint32_t *start = model->calibration.side_start;

    return (Scores){model->calibration.nonconformity + start[side], start[side + 1] - start[side]};
}

static double p_of_rank(size_t at_least, uint32_t count) {
    return (1.0 + (double)at_least) / (1.0 + count);
}

/*
 * Trees give many rows one score, and so does a repeated vector. Such ties must not turn on the
 * last bits, which vary with the order of a sum, so a score ties with all up to this.
 */
static float tie_ceiling(float score) {
    return score + TIE_TOLERANCE * (1 + fabsf(score));
}

static double p_value(Scores scores, float score) {
    size_t below = 0;

    for (size_t end = scores.count; below < end;) {
        size_t middle = (below + end) / 2;
        bool lower = tie_ceiling(scores.sorted[middle]) < score;

        below = lower ? middle + 1 : below;
        end = lower ? end : middle;
    }
    return p_of_rank(scores.count - below, scores.count);
}

/* The score above which p is at most `rate`. */
static float cut_at(Scores scores, double rate) {
    size_t allowed = MD_MIN((size_t)(rate * (scores.count + 1.0)) + 1, scores.count);

    while (allowed > 0 && p_of_rank(allowed - 1, scores.count) > rate)
        allowed--;
    return allowed > 0 ? tie_ceiling(scores.sorted[scores.count - allowed]) : INFINITY;
}

double drift_p_value(const Model *model, float drift) {
    Scores scores = {model->calibration.drift, model->calibration.drift_count};

    return p_of_rank(0, scores.count) > model->options.drift_alpha ? NAN : p_value(scores, drift);
}

float drift_cut(const Model *model) {
    return cut_at((Scores){model->calibration.drift, model->calibration.drift_count},
                  model->options.drift_alpha);
}

float verdict_cut(const Model *model) {
    const Options *options = &model->options;

    if (options->target_fpr > 0)
        return cut_at(side_scores(model, 0), options->target_fpr);
    return (float)log(options->threshold / (1 - options->threshold));
}

void verdict_cut_require(const Model *model) {
    const Options *options = &model->options;

    if (!model->classes.hierarchical &&
        (options->target_fpr > 0 || option_given(options, "threshold")))
        md_raise(FAULT_OPTION, "Name the benign class with the option \"benign\".",
                 "a model of families only has no verdict to cut");
    if (options->target_fpr > 0 && isinf(verdict_cut(model)))
        md_raise(FAULT_OPTION, "Raise target_fpr, or train with it on more benign rows.",
                 "target_fpr %g needs %.0f benign calibration rows, and the model has %u",
                 options->target_fpr, ceil(1 / options->target_fpr) - 1,
                 side_scores(model, 0).count);
}

float scorer_nonconformity(Scorer *scorer, uint32_t side) {
    if (scorer->model->classes.hierarchical)
        return side == 0 ? scorer_logit(scorer) : -scorer_logit(scorer);

    /* Against the strongest rival, which keeps rows apart where probabilities round to 1. */
    const Families *families = scorer_families(scorer);

    return families->logit[side == families->best ? families->second : families->best] -
           families->logit[side];
}

Credibility scorer_credibility(Scorer *scorer) {
    const Model *model = scorer->model;
    uint32_t predicted = scorer_side(scorer);
    Credibility result = {NAN, NAN};

    for (uint32_t side = 0; side < side_count(&model->classes); side++) {
        Scores scores = side_scores(model, side);

        if (scores.count == 0)
            continue;

        double p = p_value(scores, scorer_nonconformity(scorer, side));

        if (side == predicted)
            result.credibility = p;
        else
            result.confidence = fmin(result.confidence, 1 - p);
    }
    return result;
}
