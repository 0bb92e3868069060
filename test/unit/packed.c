/* Packed matrices against plain products. */
#include "core/packed.h"
#include "core/arrays.h"
#include "support/generated.h"
#include "support/testing.h"

enum { ROWS = 300 };

static void check_product(size_t width, uint32_t count, Rng *rng) {
    float *values = random_floats(ROWS * width, rng);
    float *start = random_floats(width, rng);
    float *out = array_copy(start, width * sizeof(float));
    SparseRow row = {count, MD_NEW(uint32_t, count), random_floats(count, rng)};

    /* Rows of many sizes, and one of zeros. */
    for (size_t i = 0; i < ROWS * width; i++)
        values[i] *= (float)(i / width % 7) / 6;

    float *original = array_copy(values, ROWS * width * sizeof(float));

    assert_null(matrix_make(values, ROWS, width).packed);
    matrix_round(values, ROWS, width);
    for (size_t i = 0; i < ROWS * width; i++)
        assert_true(fabsf(values[i] - original[i]) <= (float)(i / width % 7) / 6 / 253);
    memcpy(original, values, ROWS * width * sizeof(float));
    matrix_round(values, ROWS, width);
    assert_memory_equal(values, original, ROWS * width * sizeof(float));

    Matrix matrix = matrix_make(values, ROWS, width);

    assert_non_null(matrix.packed);
    for (uint32_t k = 0; k < count; k++)
        row.column[k] = rng_below(rng, ROWS);
    matrix_add(out, &matrix, &row);
    for (size_t i = 0; i < width; i++) {
        double sum = start[i];

        for (uint32_t k = 0; k < count; k++)
            sum += (double)row.value[k] * values[row.column[k] * width + i];
        assert_true(fabs(out[i] - sum) <= (float)count * PACKED_ERROR);
    }
}

/* The largest numbers and weights, of one sign, in more rows than one group holds. */
static void check_no_overflow(float sign) {
    float *values = MD_NEW(float, (size_t)ROWS *PACKED_BLOCK);
    SparseRow row = sparse_row_of_all(ROWS);
    float out[PACKED_BLOCK] = {0};

    for (int i = 0; i < ROWS * PACKED_BLOCK; i++)
        values[i] = sign * PACKED_MOST;
    row.value = array_of_ones(ROWS);

    Matrix matrix = matrix_make(values, ROWS, PACKED_BLOCK);

    assert_non_null(matrix.packed);
    matrix_add(out, &matrix, &row);
    for (int i = 0; i < PACKED_BLOCK; i++)
        assert_close(out[i], sign * PACKED_MOST * ROWS, 1e-6);
}

static void packed_products_match_plain_ones(void **state) {
    Rng rng = {1};

    for (size_t s = 0; s < kernel_set_count; s++) {
        kernels = kernel_sets[s];
        check_product(64, 0, &rng);
        check_product(128, 37, &rng);
        check_product(129, 2, &rng);
        check_product(223, 601, &rng);
        check_no_overflow(1);
        check_no_overflow(-1);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(packed_products_match_plain_ones),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
