/* Growing a forest with XGBoost. */
#ifndef MDRIFT_CORE_BOOST_H
#define MDRIFT_CORE_BOOST_H

#include "core/forest.h"

typedef struct BoostRow {
    const SparseRow *features;
    uint32_t label;
    float weight;
    float start; /* with one output: the logit that the trees add to */
} BoostRow;

typedef struct BoostProblem {
    BoostRow *rows;
    uint32_t count;
    uint32_t most_rows; /* past this many, a sample is used; 0 for no limit */
    uint32_t columns;
    uint32_t outputs; /* 1 for labels 0 and 1, else the number of labels */
    uint32_t rounds;
    uint32_t depth;
    double rate;
    double column_share;
    uint32_t seed;
    uint32_t threads;
    float *own_logits; /* if not NULL, receives XGBoost's [count][outputs] to check ours against */
} BoostProblem;

void boost_train(Forest *out, BoostProblem *problem);

/* Sample the rows down to most_rows, sparing the rarer labels and keeping each one's weight. */
void boost_thin(BoostProblem *problem);

/* Flatten the trees of XGBoost's text dump, made with statistics. */
void forest_parse(Forest *out, const char *const *trees, uint32_t count,
                  const BoostProblem *problem);

#endif
