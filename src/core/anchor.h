/*
 * Scoring many long rows that differ little, as explanations do.
 *
 * The first layer's sums and the products with the reference rows are linear in the scaled row. So
 * they are kept for one row, the anchor, and another row's follow from its few differences. They
 * then agree with its own only to within rounding.
 */
#ifndef MDRIFT_CORE_ANCHOR_H
#define MDRIFT_CORE_ANCHOR_H

#include "core/row.h"

/* Shorter rows gain too little. */
#define LEAST_ANCHORED_VALUES 256

typedef enum Linear { LINEAR_FIRST_LAYER, LINEAR_REFERENCES, LINEAR_COUNT } Linear;

/* Adds a linear function of the row to the sums. */
typedef void (*AddRow)(float *sums, void *state, const SparseRow *row);

typedef struct Anchor Anchor;

/* It has no row yet. Use it only while the present arena is current. */
Anchor *anchor_create(uint32_t columns);

/* Go on to this row. It becomes the anchor once differences have cost as much as that does. */
void anchor_approach(Anchor *anchor, const SparseRow *row);

/* Add one of the linear functions of that row to sums[width]. */
void anchor_add(float *sums, size_t width, Anchor *anchor, Linear which, AddRow add, void *state);

#endif
