/*
 * From XGBoost's text dump to a Forest. The dump lists each tree depth first, a node a line:
 *
 *   0:[f12<0.5] yes=1,no=2,missing=2,gain=8.1,cover=25
 *   1:leaf=-0.2,cover=20
 */
#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/boost.h"

typedef struct Parser {
    Forest *forest;
    const char *at;
    float *least; /* of each column's nonzero training values */
    float *most;
} Parser;

typedef struct Subtree {
    uint32_t depth;
    double cover;
} Subtree;

static _Noreturn void refuse_dump(void) {
    md_raise(FAULT_LIBRARY, "mdrift works with XGBoost 1.7 to 3.",
             "could not read the trees that XGBoost grew");
}

static double number_after(Parser *parser, const char *marker) {
    const char *found = strstr(parser->at, marker);
    char *end;

    if (!found)
        refuse_dump();

    double number = strtod(found + strlen(marker), &end);

    parser->at = end;
    return number;
}

/*
 * To split present from absent, XGBoost puts the threshold just outside the values that it saw. A
 * later value beyond that is still present, so such thresholds go all the way out.
 */
static float widen(const Parser *parser, uint32_t column, float threshold) {
    if (threshold > parser->most[column])
        return FLT_MAX;
    return threshold <= parser->least[column] ? -FLT_MAX : threshold;
}

static Subtree parse_node(Parser *parser, uint32_t at, uint32_t level) {
    Forest *forest = parser->forest;
    TreeNode *node = &forest->nodes[at];

    parser->at = strchr(parser->at, ':');
    if (!parser->at || level > MAX_TREE_DEPTH)
        refuse_dump();
    if (parser->at[1] != '[') {
        *node = (TreeNode){0, INFINITY, at, (float)number_after(parser, "leaf=")};
        return (Subtree){0, number_after(parser, "cover=")};
    }

    uint32_t column = (uint32_t)number_after(parser, "[f");
    float threshold = (float)number_after(parser, "<");
    double right = number_after(parser, "no=");
    bool absent_right = number_after(parser, "missing=") == right;

    forest->gain[at] = (float)number_after(parser, "gain=");
    *node = (TreeNode){2 * column + absent_right, widen(parser, column, threshold),
                       forest->node_count, 0};
    forest->node_count += 2;

    const TreeNode *child = &forest->nodes[node->left];
    Subtree yes = parse_node(parser, node->left, level + 1);
    Subtree no = parse_node(parser, node->left + 1, level + 1);
    double cover = yes.cover + no.cover;
    double share = cover > 0 ? yes.cover / cover : 0.5;

    node->value = (float)(share * child[0].value + (1 - share) * child[1].value);
    return (Subtree){1 + MD_MAX(yes.depth, no.depth), cover};
}

static void measure_columns(Parser *parser, const BoostProblem *problem) {
    parser->least = MD_NEW(float, problem->columns);
    parser->most = MD_NEW(float, problem->columns);
    for (uint32_t column = 0; column < problem->columns; column++) {
        parser->least[column] = FLT_MAX;
        parser->most[column] = -FLT_MAX;
    }
    for (uint32_t r = 0; r < problem->count; r++) {
        const SparseRow *row = problem->rows[r].features;

        md_check_interrupts();
        for (uint32_t i = 0; i < row->count; i++) {
            uint32_t column = row->column[i];

            parser->least[column] = MD_MIN(parser->least[column], row->value[i]);
            parser->most[column] = MD_MAX(parser->most[column], row->value[i]);
        }
    }
}

void forest_parse(Forest *out, const char *const *trees, uint32_t count,
                  const BoostProblem *problem) {
    Parser parser = {.forest = out};
    size_t nodes = count;

    for (uint32_t t = 0; t < count; t++)
        for (const char *c = trees[t]; *c; c++)
            nodes += *c == '[' ? 2 : 0;
    *out = (Forest){.outputs = problem->outputs,
                    .tree_count = count,
                    .root = MD_NEW(uint32_t, count),
                    .depth = MD_NEW(uint32_t, count),
                    .nodes = MD_NEW(TreeNode, nodes),
                    .gain = MD_NEW(float, nodes)};
    measure_columns(&parser, problem);
    for (uint32_t t = 0; t < count; t++) {
        md_check_interrupts();
        parser.at = trees[t];
        out->root[t] = out->node_count++;
        out->depth[t] = parse_node(&parser, out->root[t], 0).depth;
    }
}
