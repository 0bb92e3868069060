/* Our flat trees against XGBoost's own predictions. */
#include "core/boost.h"
#include "core/walker.h"
#include "support/generated.h"
#include "support/testing.h"

#define ROWS 300
#define COLUMNS 6

/* Columns of bits and of signed numbers, each often absent, which the noisy labels depend on. */
static BoostProblem make_problem(uint32_t outputs) {
    BoostProblem problem = {.rows = MD_NEW(BoostRow, ROWS),
                            .count = ROWS,
                            .columns = COLUMNS,
                            .outputs = outputs,
                            .rounds = 11,
                            .depth = 5,
                            .rate = 0.3,
                            .column_share = 0.8,
                            .threads = 1,
                            .own_logits = MD_NEW(float, (size_t)ROWS *outputs)};
    SparseRow *rows = MD_NEW(SparseRow, ROWS);
    Rng rng = {outputs};

    for (uint32_t r = 0; r < ROWS; r++) {
        float *values = random_floats(COLUMNS, &rng);
        uint32_t label = rng_uniform(&rng) < 0.1;

        rows[r] = sparse_row_make(COLUMNS);
        for (uint32_t column = 0; column < COLUMNS; column++)
            if (rng_uniform(&rng) < 0.5) {
                rows[r].column[rows[r].count] = column;
                rows[r].value[rows[r].count++] = column % 2 ? values[column] : 1;
                label += column == 0 || (column == 1 && values[column] > -0.3f);
            }
        problem.rows[r] = (BoostRow){&rows[r], label % MD_MAX(outputs, 2), 1 + (float)(r % 3), 0};
    }
    return problem;
}

static void apply(float *out, const Forest *forest, const SparseRow *row) {
    walker_apply(out, walker_create(forest, COLUMNS), row);
}

static void compare(uint32_t outputs, uint32_t threads) {
    BoostProblem problem = make_problem(outputs);
    float *logits = MD_NEW(float, outputs);
    Forest forest;
    double largest = 0;

    problem.threads = threads;
    boost_train(&forest, &problem);

    Walker *walker = walker_create(&forest, COLUMNS);

    for (uint32_t r = 0; r < ROWS; r++) {
        walker_apply(logits, walker, problem.rows[r].features);
        for (uint32_t k = 0; k < outputs; k++) {
            assert_close(logits[k], problem.own_logits[r * outputs + k], 1e-5);
            largest = fmax(largest, logits[k]);
        }
    }
    assert_true(largest > 1);
}

static void verdict_trees_match_xgboost(void **state) {
    compare(1, 1);
    compare(1, 2);
}

static void family_trees_match_xgboost(void **state) {
    compare(2, 1);
    compare(3, 1);
}

/* Trees that learned "the token is present" must not take an unusual count of it for absence. */
static void a_value_outside_the_training_range_is_present(void **state) {
    BoostProblem problem = make_problem(1);
    Forest forest;
    float one, other;

    boost_train(&forest, &problem);
    apply(&one, &forest, &(SparseRow){1, (uint32_t[]){0}, (float[]){1}});
    apply(&other, &forest, &(SparseRow){0});
    assert_true(one > other + 1);
    apply(&other, &forest, &(SparseRow){1, (uint32_t[]){0}, (float[]){40}});
    assert_true(one == other);
    apply(&other, &forest, &(SparseRow){1, (uint32_t[]){0}, (float[]){0.01f}});
    assert_true(one == other);
}

static void a_failure_of_xgboost_is_an_error(void **state) {
    BoostProblem problem = make_problem(1);
    Forest forest;

    problem.rows[0].label = 7;
    assert_raises(FAULT_LIBRARY, "label must be in", boost_train(&forest, &problem));
}

static void thinning_spares_rare_labels_and_keeps_weights(void **state) {
    enum { COUNT = 1000 };
    BoostProblem problem = {
        .rows = MD_NEW(BoostRow, COUNT), .count = COUNT, .most_rows = 110, .outputs = 3};
    uint32_t rows[3] = {0};
    double weight[3] = {0};

    for (uint32_t i = 0; i < COUNT; i++)
        problem.rows[i] = (BoostRow){.label = i < 10 ? 0 : i < 200 ? 1 : 2, .weight = 1};
    boost_thin(&problem);
    for (uint32_t i = 0; i < problem.count; i++) {
        rows[problem.rows[i].label]++;
        weight[problem.rows[i].label] += problem.rows[i].weight;
    }
    assert_memory_equal(rows, ((uint32_t[]){10, 50, 50}), sizeof(rows));
    assert_close(weight[0], 10, 1e-6);
    assert_close(weight[1], 190, 1e-6);
    assert_close(weight[2], 800, 1e-6);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(thinning_spares_rare_labels_and_keeps_weights),
        TEST(verdict_trees_match_xgboost),
        TEST(family_trees_match_xgboost),
        TEST(a_value_outside_the_training_range_is_present),
        TEST(a_failure_of_xgboost_is_an_error),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
