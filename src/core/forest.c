#include "core/forest.h"

#include <math.h>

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
