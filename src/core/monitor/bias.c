#include "core/monitor/bias.h"

#include <math.h>

#include "core/arrays.h"
#include "core/fit.h"
#include "core/neighbors.h"
#include "core/rng.h"

#define ALPHA 0.05
#define SHUFFLES 199
#define FOLDS 5
#define KTH 5

/* A feature counts by how many standard errors beyond this its means lie apart. */
#define SHRINKAGE 1.0

/* The rows of both sides. Nothing but `side` depends on which side a row is from. */
typedef struct Pool {
    uint32_t count;
    uint32_t columns;
    uint8_t *side;
    uint8_t *fold;
    SparseRow *row;
    uint32_t listed;
    Neighbor *neighbors; /* [count][listed], nearest first */

    /* For the classifier. Sums are [FOLDS + 1][columns], the last over all folds. */
    float *inverse_spread;
    double *sums;
    double *current_sums;
    float *weight;
    Ranked *order;
} Pool;

Corpus *bias_corpus_create(void) {
    Options options = {0};

    option_add_name(&options, option_find("method"), span_of("trees"));
    option_add_number(&options, option_find("calibration_rows"), 0);
    option_add_number(&options, option_find("reference_rows"), SIDES * BIAS_SAMPLE_ROWS);
    options_resolve(&options);
    return corpus_create(&options, false);
}

/* Classes are numbered in the order of their names, so a row's class is its side. */
void bias_corpus_add(Corpus *corpus, const RawRow *row, int side) {
    corpus_add(corpus, row, corpus_label(corpus, VERDICT_NO_COLUMN, span_of(side ? "1" : "0")));
}

static void list_neighbors(Pool *pool, const Model *model, const uint32_t *reference_of) {
    NeighborIndex *index = neighbor_index_build(model);
    float *to_reference = MD_NEW(float, model->references.count);
    float *to_row = MD_NEW(float, pool->count);

    /* Enough to hold the k-th training row nearly always. */
    pool->listed = (uint32_t)MD_MIN(pool->count - 1, 8 * KTH * (uint64_t)pool->count /
                                                         model->classes.rows[REFERENCE]);
    pool->neighbors = MD_NEW(Neighbor, (size_t)pool->count * pool->listed);
    for (uint32_t i = 0; i < pool->count; i++) {
        md_check_interrupts();
        neighbor_distances(to_reference, index, &pool->row[i], 0, NULL);
        for (uint32_t j = 0; j < pool->count; j++)
            to_row[j] = j == i ? INFINITY : to_reference[reference_of[j]];
        neighbors_nearest(pool->neighbors + (size_t)i * pool->listed, pool->listed, to_row,
                          pool->count);
    }
}

/* Sum the rows of each fold: all of them, or those of the current side. */
static void sum_folds(double *sums, const Pool *pool, bool current_only) {
    double *all = sums + (size_t)FOLDS * pool->columns;

    memset(sums, 0, sizeof(double) * (FOLDS + 1) * pool->columns);
    for (uint32_t i = 0; i < pool->count; i++) {
        const SparseRow *row = &pool->row[i];
        double *fold = sums + (size_t)pool->fold[i] * pool->columns;

        for (uint32_t k = 0; (pool->side[i] || !current_only) && k < row->count; k++)
            fold[row->column[k]] += row->value[k];
    }
    for (size_t fold = 0; fold < FOLDS; fold++)
        for (uint32_t c = 0; c < pool->columns; c++)
            all[c] += sums[fold * pool->columns + c];
}

static void prepare_classifier(Pool *pool) {
    double *squares = MD_NEW(double, pool->columns);

    pool->inverse_spread = MD_NEW(float, pool->columns);
    pool->sums = MD_NEW(double, (size_t)(FOLDS + 1) * pool->columns);
    pool->current_sums = MD_NEW(double, (size_t)(FOLDS + 1) * pool->columns);
    pool->weight = MD_NEW(float, pool->columns);
    pool->order = MD_NEW(Ranked, pool->count);
    sum_folds(pool->sums, pool, false);
    for (const SparseRow *row = pool->row; row < pool->row + pool->count; row++)
        for (uint32_t k = 0; k < row->count; k++)
            squares[row->column[k]] += (double)row->value[k] * row->value[k];
    for (uint32_t c = 0; c < pool->columns; c++) {
        double mean = pool->sums[(size_t)FOLDS * pool->columns + c] / pool->count;
        double variance = squares[c] / pool->count - mean * mean;

        pool->inverse_spread[c] = variance > 1e-12 ? (float)(1 / sqrt(variance)) : 0;
    }
}

/* Scale the rows as a model would, whose reference rows they all become. */
static Pool pool_make(const Corpus *corpus, Rng *rng) {
    Model *model = MD_NEW(Model, 1);

    model->options = corpus->options;
    references_choose(model, dataset_prepare(model, corpus, NULL));

    const References *references = &model->references;
    uint32_t *reference_of = MD_NEW(uint32_t, corpus->rows);
    float *ones = array_of_ones(model->vocabulary.count);
    Pool pool = {.columns = model->vocabulary.count,
                 .side = MD_NEW(uint8_t, corpus->rows),
                 .fold = MD_NEW(uint8_t, corpus->rows),
                 .row = MD_NEW(SparseRow, corpus->rows)};

    for (uint32_t r = 0; r < references->count; r++) {
        SparseRow known = reference_row(references, r, ones);
        SparseRow scaled = sparse_row_make(known.count + model->vocabulary.centred);

        vocabulary_scale(&scaled, &model->vocabulary, &known);
        for (long copy = lroundf(references->rows[r]); copy > 0 && pool.count < corpus->rows;
             copy--) {
            reference_of[pool.count] = r;
            pool.side[pool.count] = (uint8_t)references->class_index[r];
            pool.fold[pool.count] = (uint8_t)rng_below(rng, FOLDS);
            pool.row[pool.count++] = scaled;
        }
    }
    list_neighbors(&pool, model, reference_of);
    prepare_classifier(&pool);
    return pool;
}

/* Nearest shrunken centroids, fitted to all folds but one. Returns the bias term. */
static double fit_without(Pool *pool, size_t fold) {
    const double *all = pool->sums + (size_t)FOLDS * pool->columns;
    const double *current = pool->current_sums + (size_t)FOLDS * pool->columns;
    double rows[SIDES] = {1e-9, 1e-9};
    double bias = 0;

    for (uint32_t i = 0; i < pool->count; i++)
        rows[pool->side[i]] += pool->fold[i] != fold;

    double error = sqrt(1 / rows[REFERENCE] + 1 / rows[CURRENT]);

    for (uint32_t c = 0; c < pool->columns; c++) {
        double sum = all[c] - pool->sums[fold * pool->columns + c];
        double current_sum = current[c] - pool->current_sums[fold * pool->columns + c];
        double gap = (current_sum / rows[CURRENT] - (sum - current_sum) / rows[REFERENCE]) *
                     pool->inverse_spread[c];

        pool->weight[c] = (float)(copysign(fmax(fabs(gap) - SHRINKAGE * error, 0), gap) *
                                  pool->inverse_spread[c]);
        bias -= pool->weight[c] * all[c] / pool->count;
    }
    return bias;
}

/* The share of pairs in which the current row scores higher, ties counting half. */
static double area_under_curve(Pool *pool) {
    double below = 0;
    double wins = 0;

    sort_ranked(pool->order, pool->count);
    for (uint32_t i = 0, end; i < pool->count; i = end) {
        double tied[SIDES] = {0};

        for (end = i; end < pool->count && pool->order[end].major == pool->order[i].major; end++)
            tied[pool->side[pool->order[end].index]]++;
        wins += tied[CURRENT] * (below + tied[REFERENCE] / 2);
        below += tied[REFERENCE];
    }
    return wins / (below * (pool->count - below));
}

static double cross_validate(Pool *pool) {
    sum_folds(pool->current_sums, pool, true);
    for (size_t fold = 0; fold < FOLDS; fold++) {
        double bias = fit_without(pool, fold);

        md_check_interrupts();
        for (uint32_t i = 0; i < pool->count; i++) {
            const SparseRow *row = &pool->row[i];
            double score = bias;

            if (pool->fold[i] != fold)
                continue;
            for (uint32_t k = 0; k < row->count; k++)
                score += row->value[k] * pool->weight[row->column[k]];
            pool->order[i] = (Ranked){.major = rank_of_float((float)score), .index = i};
        }
    }
    return area_under_curve(pool);
}

static void measure_distances(double *mean, const Pool *pool) {
    double sum[SIDES] = {0};
    double rows[SIDES] = {0};

    for (uint32_t i = 0; i < pool->count; i++) {
        const Neighbor *neighbors = pool->neighbors + (size_t)i * pool->listed;
        uint32_t at = 0;

        for (int found = 0; at + 1 < pool->listed; at++)
            if (pool->side[neighbors[at].reference] == REFERENCE && ++found == KTH)
                break;
        sum[pool->side[i]] += neighbors[at].distance;
        rows[pool->side[i]]++;
    }
    for (int side = 0; side < SIDES; side++)
        mean[side] = sum[side] / rows[side];
}

static void shuffle_sides(Pool *pool, Rng *rng) {
    for (uint32_t i = pool->count - 1; i > 0; i--) {
        uint64_t j = rng_below(rng, i + 1);
        uint8_t side = pool->side[i];

        pool->side[i] = pool->side[j];
        pool->side[j] = side;
    }
}

/* The two tests share the false-alarm rate. */
static const char *verdict_of(const Bias *bias) {
    if (bias->distance_p <= ALPHA / 2)
        return bias->distance[CURRENT] > bias->distance[REFERENCE]
                   ? "biased: production has rows that training covers poorly"
                   : "biased: production keeps to where training is dense";
    if (bias->auc_p <= ALPHA / 2)
        return "biased: training covers production, in other proportions";
    return "no bias found";
}

Bias bias_test(const Corpus *corpus) {
    Rng rng = rng_stream(0, 0);
    Pool pool = pool_make(corpus, &rng);
    Bias bias = {.auc = cross_validate(&pool)};
    int as_separable = 1;
    int as_far = 1;

    measure_distances(bias.distance, &pool);
    for (int i = 0; i < SHUFFLES; i++) {
        double distance[SIDES];

        shuffle_sides(&pool, &rng);
        measure_distances(distance, &pool);
        as_separable += cross_validate(&pool) >= bias.auc;
        as_far += fabs(distance[CURRENT] - distance[REFERENCE]) >=
                  fabs(bias.distance[CURRENT] - bias.distance[REFERENCE]) - 1e-7;
    }
    bias.auc_p = as_separable / (SHUFFLES + 1.0);
    bias.distance_p = as_far / (SHUFFLES + 1.0);
    bias.verdict = verdict_of(&bias);
    return bias;
}
