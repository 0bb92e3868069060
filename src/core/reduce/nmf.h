/* Non-negative matrix factorisation: rows as sums of components, by least squares. */
#ifndef MDRIFT_CORE_REDUCE_NMF_H
#define MDRIFT_CORE_REDUCE_NMF_H

#include "core/row.h"

/*
 * Improve weights[width] >= 0 one at a time, given the dot products of the components with the row
 * (dots[width], which this uses up) and with each other (overlap[width][width]).
 */
void nmf_descend(float *weights, float *dots, const float *overlap, size_t width, uint32_t sweeps);

typedef struct Factors {
    uint32_t columns;
    uint32_t width;
    float *basis;   /* [columns][width] */
    float *overlap; /* [width][width] */
} Factors;

/* Improve a first basis, and fill in the overlap. Each component ends with a length of 1 or 0. */
void nmf_learn(Factors *factors, const SparseRow *rows, uint32_t count);

#endif
