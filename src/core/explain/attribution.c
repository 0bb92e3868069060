/*
 * Shapley values by sampled orders (Castro, Gomez and Tejada, 2009). The features of a baseline
 * become the row's one at a time, and each is credited with the change that it makes. Every order
 * adds up exactly, however few are drawn.
 */
#include <math.h>

#include "core/arrays.h"
#include "core/explain/explain.h"

/* Narrow rows get more orders than wide ones. */
#define SCORING_BUDGET 2048
#define MOST_ORDER_PAIRS 32

/* The row that scales to zero: no tokens or categories, and dense numbers at their centres. */
static RawRow baseline_row(const Vocabulary *vocabulary) {
    SparseRow known = sparse_row_make(vocabulary->centred);
    RawRow row = {0};

    for (; known.count < vocabulary->centred; known.count++) {
        float centre = vocabulary->centre[known.count];

        known.column[known.count] = known.count;
        known.value[known.count] = copysignf(expm1f(fminf(fabsf(centre), 88)), centre);
    }
    raw_row_of_columns(&row, vocabulary, &known);
    return row;
}

static void shuffle(uint32_t *order, uint32_t count, Rng *rng) {
    for (uint32_t i = 0; i < count; i++) {
        uint32_t other = (uint32_t)rng_below(rng, i + 1);

        order[i] = order[other];
        order[other] = i;
    }
}

/* A walk from the row to the baseline, or back, changing the features in one order. */
typedef struct Walk {
    Scorer *scorer;
    uint32_t class_index;
    Draft draft;
    uint32_t *order;
    bool back;
    double *sums; /* by edit */
} Walk;

static double log_odds_after(Walk *walk, uint32_t changes) {
    for (uint32_t i = 0; i < walk->draft.count; i++)
        walk->draft.applied[walk->order[i]] = (i < changes) != walk->back;
    draft_load(&walk->draft, walk->scorer, changes == 0 || changes >= walk->draft.count);
    return class_log_odds(walk->scorer, walk->class_index);
}

/* Credit a block's features, one by one or in equal shares. The log odds go from `from` to `to`. */
static void credit(Walk *walk, uint32_t first, uint32_t end, double from, double to, bool alone) {
    double before = from;

    for (uint32_t i = first; i < end; i++) {
        double after = i + 1 == end ? to
                       : alone      ? log_odds_after(walk, i + 1)
                                    : before + (to - from) / (end - first);

        walk->sums[walk->order[i]] += walk->back ? after - before : before - after;
        before = after;
    }
}

static void walk_once(Walk *walk) {
    uint32_t count = walk->draft.count;
    uint32_t size = block_size(count);
    uint32_t blocks = (count + size - 1) / size;
    double odds[MOST_TRIED_ALONE + 1] = {0};
    Ranked by_effect[MOST_TRIED_ALONE];

    odds[0] = log_odds_after(walk, 0);
    for (uint32_t b = 0; b < blocks; b++) {
        odds[b + 1] = log_odds_after(walk, (b + 1) * size);
        by_effect[b] = (Ranked){rank_of_float((float)-fabs(odds[b + 1] - odds[b])), 0, b};
    }
    sort_ranked(by_effect, blocks);
    for (uint32_t rank = 0; rank < blocks; rank++) {
        uint32_t b = by_effect[rank].index;

        credit(walk, b * size, MD_MIN((b + 1) * size, count), odds[b], odds[b + 1],
               rank < MOST_TRIED_ALONE / size);
    }
}

Attribution attribute(Scorer *scorer, const RawRow *row, uint32_t class_index) {
    const Model *model = scorer->model;
    double sign = class_index == MD_NONE && model->classes.hierarchical ? -1 : 1;

    scorer_load(scorer, row);
    if (class_index == MD_NONE)
        class_index = model->classes.hierarchical ? 0 : scorer_families(scorer)->best;

    RawRow baseline = baseline_row(&model->vocabulary);

    scorer_load(scorer, &baseline);

    Draft draft = draft_make(model, row, &baseline);
    uint32_t pairs = MD_CLAMP(SCORING_BUDGET / (2 * draft.count + 1), 1, MOST_ORDER_PAIRS);
    double *sums = MD_NEW(double, draft.count);
    Walk walk = {scorer, class_index, draft, MD_NEW(uint32_t, draft.count), false, sums};
    Ranked *ranked = MD_NEW(Ranked, draft.count);
    Attribution result = {.baseline = sign * class_log_odds(scorer, class_index),
                          .contributions = MD_NEW(Contribution, draft.count)};
    Rng rng = rng_stream(model->options.seed, 0);

    /* There and back is an order and its reverse, which share the effect of two features exactly.
     */
    for (uint32_t turn = 0; turn < 2 * pairs; turn++) {
        walk.back = turn % 2;
        if (!walk.back)
            shuffle(walk.order, draft.count, &rng);
        walk_once(&walk);
    }
    for (uint32_t e = 0; e < draft.count; e++)
        if (sums[e] != 0)
            ranked[result.count++] = (Ranked){rank_of_float((float)-fabs(sums[e])), 0, e};
    sort_ranked(ranked, result.count);
    for (uint32_t i = 0; i < result.count; i++)
        result.contributions[i] = (Contribution){draft.edits[ranked[i].index].from,
                                                 sign * sums[ranked[i].index] / (2 * pairs)};
    return result;
}
