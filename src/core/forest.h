/* Boosted trees in a flat form of our own, which no version of XGBoost is needed to read. */
#ifndef MDRIFT_CORE_FOREST_H
#define MDRIFT_CORE_FOREST_H

#include "core/row.h"

#define MAX_TREE_DEPTH 16

/*
 * A node tests column slot / 2. A row goes to node left + 1 if its value is at least the threshold,
 * else to left; where it has no value, to left + slot % 2. A leaf is its own left child and has an
 * infinite threshold.
 */
typedef struct TreeNode {
    uint32_t slot;
    float threshold;
    uint32_t left;
    float value; /* a leaf's, or the mean over the training rows that came through */
} TreeNode;

/* A zeroed Forest has no trees. Tree t adds to output t % outputs. */
typedef struct Forest {
    uint32_t outputs;
    uint32_t tree_count;
    uint32_t node_count;
    uint32_t *root;
    uint32_t *depth; /* steps from each root to its deepest leaf */
    TreeNode *nodes;
    float *gain; /* of each node's split */
} Forest;

/*
 * The first trees of another model's forest times a weight, given the new place of each column.
 * Returns false if they cannot be taken over, as when they test a column that is gone (MD_NONE).
 */
bool forest_inherit(Forest *out, const Forest *start, uint32_t trees, float weight,
                    const uint32_t *column_map);

void forest_append(Forest *forest, const Forest *more);

/* A present forest must have this many outputs. */
void forest_codec(Codec *codec, Forest *forest, uint32_t columns, uint32_t outputs);

#endif
