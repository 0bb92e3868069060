#include "core/forest.h"

#include <math.h>
#include <string.h>

/* Trees walked side by side, so that their loads overlap. */
#define ABREAST 12

static inline void set_absent(float *slots, size_t column) {
    slots[2 * column] = -INFINITY;
    slots[2 * column + 1] = INFINITY;
}

float *forest_slots_make(uint32_t columns) {
    float *slots = MD_NEW(float, 2 * (size_t)columns);

    for (uint32_t column = 0; column < columns; column++)
        set_absent(slots, column);
    return slots;
}

static void fill_slots(float *slots, const SparseRow *row) {
    for (uint32_t i = 0; i < row->count; i++) {
        size_t slot = 2 * (size_t)row->column[i];

        slots[slot] = slots[slot + 1] = row->value[i];
    }
}

static void clear_slots(float *slots, const SparseRow *row) {
    for (uint32_t i = 0; i < row->count; i++)
        set_absent(slots, row->column[i]);
}

static inline __attribute__((always_inline)) void walk(float *out, uint32_t *output,
                                                       const Forest *forest, const float *slots,
                                                       uint32_t first, int count) {
    uint32_t at[ABREAST];
    uint32_t depth = 0;

    for (int i = 0; i < count; i++) {
        at[i] = forest->root[first + i];
        depth = MD_MAX(depth, forest->depth[first + i]);
    }
    while (depth-- > 0)
        for (int i = 0; i < count; i++)
            at[i] = tree_step(forest, at[i], slots);
    for (int i = 0; i < count; i++) {
        out[*output] += forest->nodes[at[i]].value;
        *output = *output + 1 == forest->outputs ? 0 : *output + 1;
    }
}

void forest_apply(float *out, const Forest *forest, float *slots, const SparseRow *row) {
    uint32_t output = 0;
    uint32_t tree = 0;

    fill_slots(slots, row);
    memset(out, 0, forest->outputs * sizeof(float));
    for (; tree + ABREAST <= forest->tree_count; tree += ABREAST)
        walk(out, &output, forest, slots, tree, ABREAST);
    for (; tree < forest->tree_count; tree++)
        walk(out, &output, forest, slots, tree, 1);
    clear_slots(slots, row);
}

static bool node_is_valid(const Forest *forest, uint32_t at, uint32_t columns) {
    const TreeNode *node = &forest->nodes[at];

    if (node->left == at)
        return node->slot == 0 && node->threshold == INFINITY && isfinite(node->value);
    return node->slot / 2 < columns && node->left > at && node->left < forest->node_count - 1 &&
           isfinite(node->threshold) && isfinite(node->value);
}

void forest_codec(Codec *codec, Forest *forest, uint32_t columns, uint32_t outputs) {
    CODEC_VALUE(codec, forest->tree_count);
    if (forest->tree_count == 0)
        return;
    forest->outputs = outputs;
    CODEC_VALUE(codec, forest->node_count);
    codec_indexes(codec, &forest->root, forest->tree_count, forest->node_count, "trees");
    codec_indexes(codec, &forest->depth, forest->tree_count, MAX_TREE_DEPTH + 1, "trees");
    CODEC_ARRAY(codec, forest->nodes, forest->node_count);
    for (uint32_t at = 0; at < forest->node_count; at++)
        codec_require(codec, node_is_valid(forest, at, columns), "trees");
    codec_floats(codec, &forest->gain, forest->node_count, "trees");
}
