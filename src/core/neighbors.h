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

/* How the index keeps a column: rare ones as a list, common ones with a place for every row. */
typedef enum Keeping { KEPT_AS_LIST, KEPT_AS_BYTES, KEPT_AS_FLOATS } Keeping;

typedef struct IndexColumn {
    Keeping keeping;
    uint32_t rows;  /* that have it */
    uint32_t place; /* where its list starts, or its row of bytes or floats */
} IndexColumn;

/* The scaled reference rows by column. */
typedef struct NeighborIndex {
    uint32_t count;
    uint32_t stride; /* count, rounded up for the kernels */
    float offset;
    uint32_t *class_start; /* [classes + 1] */
    float *norm;           /* [count] squared lengths */
    IndexColumn *columns;
    uint8_t *bytes; /* [][stride], for columns of only 0 and 1 */
    float *floats;  /* [][stride] */
    uint32_t *list_row;
    float *list_value;

    /* Working space. */
    uint32_t *byte_places;
    SparseRow float_places;
    float *dots; /* [stride] */
} NeighborIndex;

typedef struct Neighbor {
    uint32_t reference;
    float distance;
} Neighbor;

NeighborIndex *neighbor_index_build(const Model *model);

/*
 * out[count]. `unseen` is the squared length of what the row has beyond the columns. The anchor has
 * approached the row, or is NULL.
 */
void neighbor_distances(float *out, NeighborIndex *index, const SparseRow *row, float unseen,
                        Anchor *anchor);

/* The at most `most` least finite distances, least first. Returns how many. */
uint32_t neighbors_nearest(Neighbor *out, uint32_t most, const float *distances, uint32_t count);

#endif
