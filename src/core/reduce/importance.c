#include "core/reduce/importance.h"

#include <math.h>

#include "core/arrays.h"
#include "core/boost.h"
#include "core/recipe.h"

#define RANKING_TREES 400
#define MOST_RANKING_ROUNDS 100

/* The examples that a split takes from the rest. Sums are of n log2 n over the classes. */
typedef struct Splitter {
    uint32_t total;
    double *n_log_n; /* [total + 1] */
    uint32_t *size;  /* [classes] */
    uint32_t *taken; /* [classes]; zero between sweeps */
} Splitter;

/* The values of each column, as a rank in the high half and a class in the low. */
static uint64_t *transpose(size_t *start, const Dataset *dataset) {
    const Example *end = dataset->examples + dataset->training_count;
    uint64_t *entries = MD_NEW(uint64_t, dataset->training_entries);

    for (const Example *e = dataset->examples; e < end; e++)
        for (uint32_t i = 0; i < e->row.count; i++)
            start[e->row.column[i] + 2]++;
    for (uint32_t column = 0; column < dataset->columns; column++)
        start[column + 2] += start[column + 1];
    for (const Example *e = dataset->examples; e < end; e++) {
        md_check_interrupts();
        for (uint32_t i = 0; i < e->row.count; i++)
            entries[start[e->row.column[i] + 1]++] =
                rank_of_float(e->row.value[i]) << 32 | e->class_index;
    }
    return entries;
}

/* Take `count` entries one by one, from one end of a column towards its zeros. */
static double best_split(const Splitter *splitter, const uint64_t *entries, ptrdiff_t count,
                         ptrdiff_t step) {
    const double *f = splitter->n_log_n;
    double change = 0;
    double best = 0;

    for (ptrdiff_t i = 0; i < count; i++) {
        uint32_t c = (uint32_t)entries[i * step];
        uint32_t taken = splitter->taken[c]++;
        uint32_t left = splitter->size[c] - taken;

        change += f[taken + 1] - f[taken] + f[left - 1] - f[left];
        if (i + 1 == count || entries[i * step] >> 32 != entries[(i + 1) * step] >> 32)
            best = fmax(best, change + f[splitter->total] - f[i + 1] - f[splitter->total - i - 1]);
    }
    for (ptrdiff_t i = 0; i < count; i++)
        splitter->taken[(uint32_t)entries[i * step]] = 0;
    return best / splitter->total;
}

void information_gain(double *out, const Dataset *dataset) {
    uint32_t classes = class_count(dataset->classes);
    uint32_t total = dataset->training_count;
    Splitter splitter = {total, MD_NEW(double, (size_t)total + 1), MD_NEW(uint32_t, classes),
                         MD_NEW(uint32_t, classes)};
    size_t *start = MD_NEW(size_t, (size_t)dataset->columns + 2);
    uint64_t *entries = transpose(start, dataset);

    for (uint32_t n = 1; n <= total; n++) {
        splitter.n_log_n[n] = n * log2(n);
        splitter.size[dataset->examples[n - 1].class_index]++;
    }
    for (uint32_t column = 0; column < dataset->columns; column++) {
        uint64_t *own = entries + start[column];
        ptrdiff_t count = (ptrdiff_t)(start[column + 1] - start[column]);
        ptrdiff_t negative = 0;

        md_progress("information gain", column, dataset->columns);
        sort_keys(own, (size_t)count);
        while (negative < count && own[negative] >> 32 < rank_of_float(0))
            negative++;
        out[column] = best_split(&splitter, own, negative, 1);
        if (negative < count)
            out[column] =
                fmax(out[column], best_split(&splitter, own + count - 1, count - negative, -1));
    }
    md_free(entries);
    md_free(start);
}

void forest_importance(double *gain, uint32_t *splits, const Forest *forest) {
    for (uint32_t at = 0; at < forest->node_count; at++) {
        uint32_t column = forest->nodes[at].slot / 2;

        if (forest->nodes[at].left == at)
            continue;
        gain[column] += forest->gain[at];
        if (splits)
            splits[column]++;
    }
}

void tree_importance(double *out, const Dataset *dataset, const Model *model) {
    uint32_t sides = side_count(dataset->classes);
    uint32_t outputs = sides == 2 ? 1 : sides;
    Rng rng = model_stream(model, STREAM_REDUCTION);
    BoostProblem problem = {.rows = MD_NEW(BoostRow, dataset->training_count),
                            .columns = dataset->columns,
                            .outputs = outputs,
                            .rounds = MD_MIN(RANKING_TREES / outputs, MOST_RANKING_ROUNDS),
                            .depth = 6,
                            .rate = 0.2,
                            .column_share = 0.5,
                            .seed = (uint32_t)rng_below(&rng, INT32_MAX),
                            .threads = model->options.threads};
    Forest forest;

    if (problem.rounds == 0)
        md_raise(FAULT_LIMIT, "Use the option \"top_information_gain\".",
                 "trees cannot rank features for more than %d families", RANKING_TREES);
    for (const Example *e = dataset->examples; problem.count < dataset->training_count; e++)
        problem.rows[problem.count++] =
            (BoostRow){&e->row, side_of(dataset->classes, e->class_index), 1, 0};
    boost_train(&forest, &problem);
    forest_importance(out, NULL, &forest);
}
