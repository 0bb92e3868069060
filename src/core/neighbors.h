/*
 * Distances from a row to every reference row, in the scaled input space:
 *
 *   |a - b|^2 / (|a|^2 + |b|^2 - a.b + offset)
 *
 * On tokens and bits this is nearly Jaccard's distance. Each centred column adds to the offset,
 * which brings it close to a squared Euclidean distance on dense numbers.
 */
#ifndef MDRIFT_CORE_NEIGHBORS_H
#define MDRIFT_CORE_NEIGHBORS_H

#include "core/model.h"

/* No distance reaches this. */
#define FARTHEST (4.0f / 3)

/* The scaled reference rows by column: common columns dense, rare ones as lists. */
typedef struct NeighborIndex {
    uint32_t count;
    float offset;
    uint32_t *class_start; /* [classes + 1] */
    float *norm;           /* [count] squared lengths */
    uint32_t *dense_slot;  /* [columns] a row of `dense`, or MD_NONE */
    float *dense;          /* [common columns][count] */
    uint32_t *list_start;  /* [columns + 1] */
    uint32_t *list_length;
    uint32_t *list_row;
    float *list_value;
    SparseRow common; /* working space */
} NeighborIndex;

typedef struct Neighbor {
    uint32_t reference;
    float distance;
} Neighbor;

NeighborIndex *neighbor_index_build(const Model *model);

/* out[count]. `unseen` is the squared length of what the row has beyond the columns. */
void neighbor_distances(float *out, NeighborIndex *index, const SparseRow *row, float unseen);

/* The at most `most` least finite distances, least first. Returns how many. */
uint32_t neighbors_nearest(Neighbor *out, uint32_t most, const float *distances, uint32_t count);

#endif
