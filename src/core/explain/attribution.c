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

/*
 * Walk from the row to the baseline, then back in the same order. That is an order and its reverse,
 * which together share out the effect of any two features exactly. Returns the baseline's log odds.
 */
static double walk_both_ways(double *sums, Draft *draft, Scorer *scorer, const uint32_t *order,
                             uint32_t class_index) {
    double baseline = 0;

    draft_load(draft, scorer);

    double before = class_log_odds(scorer, class_index);

    for (int back = 0; back <= 1; back++) {
        baseline = before;
        for (uint32_t i = 0; i < draft->count; i++) {
            draft->applied[order[i]] = !back;
            draft_load(draft, scorer);

            double after = class_log_odds(scorer, class_index);

            sums[order[i]] += back ? after - before : before - after;
            before = after;
        }
    }
    return baseline;
}

Attribution attribute(Scorer *scorer, const RawRow *row, uint32_t class_index) {
    const Model *model = scorer->model;
    double sign = class_index == MD_NONE && model->classes.hierarchical ? -1 : 1;

    scorer_load(scorer, row);
    if (class_index == MD_NONE)
        class_index = model->classes.hierarchical ? 0 : scorer_families(scorer)->best;

    RawRow baseline = baseline_row(&model->vocabulary);
    Draft draft = draft_make(row, &baseline);
    uint32_t pairs = MD_CLAMP(SCORING_BUDGET / (2 * draft.count + 1), 1, MOST_ORDER_PAIRS);
    uint32_t *order = MD_NEW(uint32_t, draft.count);
    double *sums = MD_NEW(double, draft.count);
    Ranked *ranked = MD_NEW(Ranked, draft.count);
    Attribution result = {.contributions = MD_NEW(Contribution, draft.count)};
    Rng rng = rng_stream(model->options.seed, 0);

    for (uint32_t pair = 0; pair < pairs; pair++) {
        shuffle(order, draft.count, &rng);
        result.baseline = sign * walk_both_ways(sums, &draft, scorer, order, class_index);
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
