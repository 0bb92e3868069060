#include "core/loop/selection.h"

#include <math.h>
#include <strings.h>

#include "core/conformal.h"
#include "core/fingerprint.h"

#define DEFAULT_STRATEGY STRATEGY_IMPACT

const char *const strategy_names[STRATEGY_COUNT] = {"impact",      "pseudo_loss", "drift",
                                                    "uncertainty", "credibility", "random"};

Strategy strategy_find(const char *name) {
    if (!name || strcasecmp(name, "auto") == 0)
        return DEFAULT_STRATEGY;
    for (Strategy strategy = 0; strategy < STRATEGY_COUNT; strategy++)
        if (strcasecmp(name, strategy_names[strategy]) == 0)
            return strategy;
    md_raise(FAULT_OPTION,
             "Choose auto, impact, pseudo_loss, drift, uncertainty, credibility or random.",
             "unknown strategy \"%.100s\"", name);
}

/* Mixed once more than the order in which calibration rows are drawn, to be independent of it. */
uint64_t selection_lot(const Model *model, uint64_t fingerprint) {
    return mix64(fingerprint_of_pair(model->options.seed, fingerprint));
}

float selection_worth(Scorer *scorer, Strategy strategy, uint64_t fingerprint) {
    const Model *model = scorer->model;
    Rng rng = rng_stream(selection_lot(model, fingerprint), model->history.generation);

    switch (strategy) {
    case STRATEGY_DRIFT:
        return scorer_drift(scorer).value;
    case STRATEGY_UNCERTAINTY:
        return scorer_uncertainty(scorer);
    case STRATEGY_CREDIBILITY:
        /* A class with no calibration rows has no credibility, and fmax makes that NaN 0. */
        return (float)(1 - fmax(scorer_credibility(scorer).credibility, 0));
    case STRATEGY_RANDOM:
        return (float)rng_uniform(&rng);
    default:
        return scorer_pseudo_loss(scorer);
    }
}

/* A wrong verdict on a vector is wrong for each of its rows, and campaigns go on for months. */
float selection_worth_for_rows(Strategy strategy, float worth, uint32_t rows) {
    return strategy == STRATEGY_IMPACT ? worth * (float)rows : worth;
}
