/* XGBoost runs in a job, so that it can be cancelled and leaves no thread or memory behind. */
#include "core/boost.h"

#include <stdio.h>
#include <string.h>
#include <xgboost/c_api.h>

#include "core/job.h"
#include "core/library.h"

/* Roughly what XGBoost holds for each nonzero value: the matrix, its bins and its column copy. */
#define XGBOOST_BYTES_PER_VALUE 24

/*
 * Each node tries a split at every bin of every column, which on thousands of columns of numbers
 * takes longer than reading the rows. So those get fewer bins each.
 */
#define MOST_BINS 256
#define LEAST_BINS 32
#define BINS_IN_ALL (1U << 17)

#define XGBOOST_FUNCTIONS(EACH)                                                                    \
    EACH(XGBGetLastError)                                                                          \
    EACH(XGDMatrixCreateFromCSR)                                                                   \
    EACH(XGDMatrixSetInfoFromInterface)                                                            \
    EACH(XGBoosterCreate)                                                                          \
    EACH(XGBoosterSetParam)                                                                        \
    EACH(XGBoosterUpdateOneIter)                                                                   \
    EACH(XGBoosterPredict)                                                                         \
    EACH(XGBoosterDumpModelEx)

static struct {
    bool loaded;
#define DECLARE(name) __typeof__(name) *(name);
    XGBOOST_FUNCTIONS(DECLARE)
} xgb;

typedef struct BoostJob {
    BoostProblem problem;
    uint64_t *row_start;
    uint32_t *column;
    float *value;
    float *label;
    float *weight;
    float *base_margin;
    uint32_t bins;

    DMatrixHandle matrix;
    BoosterHandle booster;
} BoostJob;

typedef struct Text {
    char chars[160];
} Text;

static void load_xgboost(void) {
    if (xgb.loaded)
        return;

    void *library = library_open(MDRIFT_XGBOOST);

#define BIND(name) LIBRARY_BIND(library, xgb, name);
    XGBOOST_FUNCTIONS(BIND)
    xgb.loaded = true;
}

/* NumPy's array interface, which is how XGBoost takes arrays. */
static Text array_interface(const void *data, const char *type, size_t rows, size_t columns) {
    Text text;
    char second[32] = "";

    if (columns > 1)
        snprintf(second, sizeof(second), ",%zu", columns);
    snprintf(text.chars, sizeof(text.chars),
             "{\"data\":[%zu,true],\"shape\":[%zu%s],\"typestr\":\"<%s\",\"version\":3}",
             (size_t)(uintptr_t)data, rows, second, type);
    return text;
}

/* These return nonzero on failure, as XGBoost's functions do. */
static int set_info(BoostJob *job, const char *field, const float *values, size_t columns) {
    Text array = array_interface(values, "f4", job->problem.count, columns);

    return xgb.XGDMatrixSetInfoFromInterface(job->matrix, field, array.chars);
}

static int create_matrix(BoostJob *job) {
    size_t count = job->problem.count;
    Text starts = array_interface(job->row_start, "u8", count + 1, 1);
    Text columns = array_interface(job->column, "u4", job->row_start[count], 1);
    Text values = array_interface(job->value, "f4", job->row_start[count], 1);
    Text config;

    snprintf(config.chars, sizeof(config.chars), "{\"missing\":NaN,\"nthread\":%u}",
             job->problem.threads);
    return xgb.XGDMatrixCreateFromCSR(starts.chars, columns.chars, values.chars,
                                      job->problem.columns, config.chars, &job->matrix) ||
           set_info(job, "label", job->label, 1) || set_info(job, "weight", job->weight, 1) ||
           set_info(job, "base_margin", job->base_margin, job->problem.outputs);
}

static int set_number(BoostJob *job, const char *name, double number) {
    Text text;

    snprintf(text.chars, sizeof(text.chars), "%.10g", number);
    return xgb.XGBoosterSetParam(job->booster, name, text.chars);
}

static int create_booster(BoostJob *job) {
    const BoostProblem *problem = &job->problem;
    bool binary = problem->outputs == 1;

    return xgb.XGBoosterCreate(&job->matrix, 1, &job->booster) ||
           xgb.XGBoosterSetParam(job->booster, "objective",
                                 binary ? "binary:logistic" : "multi:softprob") ||
           xgb.XGBoosterSetParam(job->booster, "tree_method", "hist") ||
           (!binary && set_number(job, "num_class", problem->outputs)) ||
           set_number(job, "verbosity", 0) || set_number(job, "nthread", problem->threads) ||
           set_number(job, "seed", problem->seed) || set_number(job, "eta", problem->rate) ||
           set_number(job, "max_bin", job->bins) || set_number(job, "max_depth", problem->depth) ||
           set_number(job, "colsample_bytree", problem->column_share) ||
           set_number(job, "min_child_weight", 0.25);
}

/* The result is XGBoost's own logits, if they are wanted, and then each tree as a string. */
static int write_result(BoostJob *job) {
    const float *logits = NULL;
    const char **trees;
    bst_ulong logit_count = 0;
    bst_ulong tree_count;

    if ((job->problem.own_logits &&
         xgb.XGBoosterPredict(job->booster, job->matrix, 1, 0, 0, &logit_count, &logits)) ||
        xgb.XGBoosterDumpModelEx(job->booster, "", 1, "text", &tree_count, &trees))
        return 1;
    if (tree_count != (size_t)job->problem.rounds * job->problem.outputs)
        job_fail("XGBoost grew another number of trees than was asked");
    job_write(logits, logit_count * sizeof(float));
    for (size_t i = 0; i < tree_count; i++)
        job_write(trees[i], strlen(trees[i]) + 1);
    return 0;
}

static void run_job(void *state) {
    BoostJob *job = state;
    int failed = create_matrix(job) || create_booster(job);

    for (uint32_t round = 0; !failed && round < job->problem.rounds; round++) {
        failed = xgb.XGBoosterUpdateOneIter(job->booster, (int)round, job->matrix);
        job_step();
    }
    if (failed || write_result(job))
        job_fail(xgb.XGBGetLastError());
}

static uint32_t bins_for(const BoostJob *job) {
    uint32_t *graded = MD_NEW(uint32_t, job->problem.columns);
    uint32_t bins = MOST_BINS;

    for (size_t at = 0; at < job->row_start[job->problem.count]; at++)
        graded[job->column[at]] += job->value[at] != 1;
    for (; bins > LEAST_BINS; bins /= 2) {
        uint64_t total = 0;

        for (uint32_t column = 0; column < job->problem.columns; column++)
            total += MD_MIN(graded[column], bins);
        if (total <= BINS_IN_ALL)
            break;
    }
    md_free(graded);
    return bins;
}

/* Zeros are never passed: XGBoost takes an absent value for missing, and learns where it goes. */
static BoostJob *prepare_job(const BoostProblem *problem) {
    BoostJob *job = MD_NEW(BoostJob, 1);
    size_t count = problem->count;

    job->problem = *problem;
    job->row_start = MD_NEW(uint64_t, count + 1);
    for (size_t i = 0; i < count; i++)
        job->row_start[i + 1] = job->row_start[i] + problem->rows[i].features->count;
    job->column = MD_NEW(uint32_t, job->row_start[count]);
    job->value = MD_NEW(float, job->row_start[count]);
    job->label = MD_NEW(float, count);
    job->weight = MD_NEW(float, count);
    job->base_margin = MD_NEW(float, count * problem->outputs);
    md_reserve(job->row_start[count] * XGBOOST_BYTES_PER_VALUE);
    for (size_t i = 0; i < count; i++) {
        SparseRow copy = {0, job->column + job->row_start[i], job->value + job->row_start[i]};

        md_check_interrupts();
        sparse_row_assign(&copy, problem->rows[i].features);
        job->label[i] = (float)problem->rows[i].label;
        job->weight[i] = problem->rows[i].weight;
        job->base_margin[i * problem->outputs] = problem->rows[i].start;
    }
    job->bins = bins_for(job);
    return job;
}

void boost_train(Forest *out, BoostProblem *problem) {
    boost_thin(problem);

    uint32_t count = problem->rounds * problem->outputs;
    const char **trees = MD_NEW(const char *, count);
    BoostJob *job = prepare_job(problem);

    load_xgboost();

    const char *at = job_run(run_job, job, "trees", problem->rounds);

    md_free(job->column);
    md_free(job->value);
    if (problem->own_logits) {
        size_t size = (size_t)problem->count * problem->outputs * sizeof(float);

        memcpy(problem->own_logits, at, size);
        at += size;
    }
    for (uint32_t i = 0; i < count; at += strlen(at) + 1)
        trees[i++] = at;
    forest_parse(out, trees, count, problem);
}
