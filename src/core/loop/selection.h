/* Which rows are most worth labelling. */
#ifndef MDRIFT_CORE_LOOP_SELECTION_H
#define MDRIFT_CORE_LOOP_SELECTION_H

#include "core/scorer.h"

typedef enum Strategy {
    STRATEGY_IMPACT,
    STRATEGY_PSEUDO_LOSS,
    STRATEGY_DRIFT,
    STRATEGY_UNCERTAINTY,
    STRATEGY_CREDIBILITY,
    STRATEGY_RANDOM,
    STRATEGY_COUNT
} Strategy;

extern const char *const strategy_names[STRATEGY_COUNT];

/* NULL and "auto" give the default. Raises for an unknown name. */
Strategy strategy_find(const char *name);

/* What a label for the loaded row is worth. Higher is picked first. */
float selection_worth(Scorer *scorer, Strategy strategy, uint64_t fingerprint);

/* What it is worth once it is known how many of the period's rows have that vector. */
float selection_worth_for_rows(Strategy strategy, float worth, uint32_t rows);

/*
 * A row's or a vector's place in a random order that depends on the seed alone. It breaks ties,
 * since the order of ids or of storage often gives the label away.
 */
uint64_t selection_lot(const Model *model, uint64_t fingerprint);

#endif
