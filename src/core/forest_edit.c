/* Cutting and joining forests. The nodes of each tree follow those of the tree before. */
#include "core/arrays.h"
#include "core/forest.h"

static void *joined(const void *first, size_t first_count, const void *second, size_t second_count,
                    size_t size) {
    char *both = md_alloc((first_count + second_count) * size);

    memcpy(both, first, first_count * size);
    memcpy(both + first_count * size, second, second_count * size);
    return both;
}

#define JOINED(field, count)                                                                       \
    joined(forest->field, forest->count, more->field, more->count, sizeof(*forest->field))

void forest_append(Forest *forest, const Forest *more) {
    Forest both = {.outputs = forest->outputs,
                   .tree_count = forest->tree_count + more->tree_count,
                   .node_count = forest->node_count + more->node_count,
                   .root = JOINED(root, tree_count),
                   .depth = JOINED(depth, tree_count),
                   .nodes = JOINED(nodes, node_count),
                   .gain = JOINED(gain, node_count)};

    for (uint32_t tree = forest->tree_count; tree < both.tree_count; tree++)
        both.root[tree] += forest->node_count;
    for (uint32_t at = forest->node_count; at < both.node_count; at++)
        both.nodes[at].left += forest->node_count;
    *forest = both;
}

bool forest_inherit(Forest *out, const Forest *start, uint32_t trees, float weight,
                    const uint32_t *column_map) {
    *out = *start;
    out->tree_count = trees;
    out->node_count = trees < start->tree_count ? start->root[trees] : start->node_count;
    out->nodes = array_copy(start->nodes, out->node_count * sizeof(TreeNode));
    for (uint32_t tree = 0; tree < trees; tree++)
        if (out->root[tree] >= out->node_count)
            return false;
    for (uint32_t at = 0; at < out->node_count; at++) {
        TreeNode *node = &out->nodes[at];

        node->value *= weight;
        if (node->left == at)
            continue;
        if (column_map[node->slot / 2] == MD_NONE || node->left + 1 >= out->node_count)
            return false;
        node->slot = 2 * column_map[node->slot / 2] + node->slot % 2;
    }
    return trees > 0;
}
