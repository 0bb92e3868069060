/*
 * Whether training rows are a fair sample of production rows, after Thirumuruganathan et al.
 * (USENIX Security 2024). Each test is repeated with the sides shuffled, which gives its p-value.
 */
#ifndef MDRIFT_CORE_MONITOR_BIAS_H
#define MDRIFT_CORE_MONITOR_BIAS_H

#include "core/corpus.h"
#include "core/monitor/statistics.h"

/* The most rows of a side that are tested, and the fewest that can be. */
#define BIAS_SAMPLE_ROWS 1000
#define BIAS_LEAST_ROWS 20

typedef struct Bias {
    const char *verdict;
    double auc; /* of a classifier of the sides, on rows that it was not fitted to */
    double auc_p;
    double distance[SIDES]; /* the mean, to the k-th nearest training row */
    double distance_p;
} Bias;

Corpus *bias_corpus_create(void);

/* Add a normalised row. The reference side is training. */
void bias_corpus_add(Corpus *corpus, const RawRow *row, int side);

Bias bias_test(const Corpus *corpus);

#endif
