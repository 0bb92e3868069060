/* Packed matrices against plain products, and the search that reads them against a full one. */
#include "core/packed.h"
#include "core/arrays.h"
#include "core/kernels.h"
#include "core/scorer.h"
#include "support/generated.h"
#include "support/testing.h"

enum { ROWS = 300 };

static void check_product(size_t width, Rng *rng) {
    float *values = random_floats(ROWS * width, rng);
    float *original = array_copy(values, ROWS * width * sizeof(float));
    float *start = random_floats(width, rng);
    float *out = MD_NEW(float, width);
    SparseRow row = {37, MD_NEW(uint32_t, 37), random_floats(37, rng)};

    assert_null(matrix_make(values, ROWS, width).packed);
    matrix_round(values, ROWS, width);
    for (size_t i = 0; i < ROWS * width; i++)
        assert_true(fabsf(values[i] - original[i]) <= fabsf(original[i]) / 256);

    Matrix matrix = matrix_make(values, ROWS, width);

    assert_non_null(matrix.packed);
    for (uint32_t k = 0; k < row.count; k++)
        row.column[k] = rng_below(rng, ROWS);
    matrix_apply(out, start, &matrix, &row);
    for (size_t i = 0; i < width; i++) {
        double sum = start[i];

        for (uint32_t k = 0; k < row.count; k++)
            sum += (double)row.value[k] * values[row.column[k] * width + i];
        assert_close(out[i], sum, 1e-5);
    }
}

static void packed_products_match_plain_ones(void **state) {
    const Kernels *sets[] = {&kernels_portable, kernels};
    Rng rng = {1};

    for (size_t s = 0; s < MD_LENGTH(sets); s++) {
        kernels = sets[s];
        check_product(128, &rng);
        check_product(129, &rng);
        check_product(223, &rng);
    }
}

/* The published terms over the nearest references, found by sorting them all. */
static double contrast_by_sorting(Scorer *scorer) {
    const Model *model = scorer->model;
    const References *references = &model->references;
    const float *z = scorer_embedding(scorer);
    Ranked *order = MD_NEW(Ranked, references->count);
    double *distance = MD_NEW(double, references->count);
    double sum[2] = {0}, rows[2] = {0};

    for (uint32_t r = 0; r < references->count; r++) {
        double dot = 0, norm = 0;

        for (size_t k = 0; k < embedding_width(model); k++) {
            double other = references->embedding[k * references->count + r];

            dot += z[k] * other;
            norm += other * other;
            distance[r] += pow(z[k] - other, 2);
        }
        order[r] = (Ranked){.major = rank_of_float((float)(-dot / sqrt(norm))), .index = r};
    }
    sort_ranked(order, references->count);
    for (uint32_t i = 0; i < model->options.neighbors; i++) {
        bool same = (references->class_index[order[i].index] > 0) == scorer_side(scorer);

        sum[same] += distance[order[i].index];
        rows[same]++;
    }
    return (rows[1] ? fmax(0, sum[1] / rows[1] - model->options.margin) : 0) +
           (rows[0] ? fmax(0, 2 * model->options.margin - sum[0] / rows[0]) : 0);
}

static void a_guessed_edge_loses_no_neighbor(void **state) {
    Options options = options_of("method=hcc hidden=12 hidden=24 epochs=1 margin=0.01");
    Model *model = model_fit(generated_corpus(&options, SHAPE_NUMBERS, true, 1500, 1), NULL);
    Scorer *scorer = scorer_create(model);
    Rng rng = {2};

    for (uint32_t i = 0; i < 100; i++) {
        model->options.neighbors = 10 + i;
        scorer_load(scorer, generated_row(SHAPE_NUMBERS, i % 3, &rng));

        double contrast = contrast_by_sorting(scorer);

        assert_true(contrast > 0);
        assert_close(scorer_pseudo_loss(scorer) - 100 * scorer_uncertainty(scorer), contrast, 1e-3);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(packed_products_match_plain_ones),
        TEST(a_guessed_edge_loses_no_neighbor),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
