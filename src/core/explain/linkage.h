/* Clustering by average linkage. */
#ifndef MDRIFT_CORE_EXPLAIN_LINKAGE_H
#define MDRIFT_CORE_EXPLAIN_LINKAGE_H

#include "core/host.h"

/* Where a pair of different items is in a triangular matrix. */
static inline size_t pair_index(size_t a, size_t b) {
    return MD_MAX(a, b) * (MD_MAX(a, b) - 1) / 2 + MD_MIN(a, b);
}

/*
 * Merge the nearest two clusters while their mean distance is below `cut`. Each item gets the first
 * item of its cluster in cluster[count]. The distances, by pair_index, are overwritten.
 */
void link_by_average(uint32_t *cluster, float *distances, uint32_t count, float cut);

#endif
