/* Each set of kernels against plain loops, at lengths on both sides of every vector width. */
#include "core/kernels.h"
#include "core/arrays.h"
#include "support/generated.h"
#include "support/testing.h"

#define MATRIX_ROWS 30

static const uint32_t lengths[] = {0, 1, 3, 4, 7, 8, 9, 17, 31, 32, 45, 64, 109, 128, 129, 301};

static void check_sum_rows(const Kernels *set, uint32_t width, Rng *rng) {
    float *matrix = random_floats((size_t)MATRIX_ROWS * width, rng);
    float *start = random_floats(width, rng);

    for (uint32_t count = 0; count < 20; count++) {
        uint32_t *index = MD_NEW(uint32_t, count);
        float *weight = random_floats(count, rng);
        float *fresh = random_floats(width, rng);
        float *started = random_floats(width, rng);
        float *in_place = array_copy(start, width * sizeof(float));

        for (uint32_t k = 0; k < count; k++)
            index[k] = rng_below(rng, MATRIX_ROWS);
        set->sum_rows(fresh, NULL, matrix, width, index, weight, count);
        set->sum_rows(started, start, matrix, width, index, weight, count);
        set->sum_rows(in_place, in_place, matrix, width, index, weight, count);
        for (uint32_t i = 0; i < width; i++) {
            double sum = 0;

            for (uint32_t k = 0; k < count; k++)
                sum += (double)weight[k] * matrix[index[k] * width + i];
            assert_close(fresh[i], sum, 1e-5);
            assert_close(started[i], start[i] + sum, 1e-5);
            assert_close(in_place[i], start[i] + sum, 1e-5);
        }
    }
}

/* More rows than a byte can count. */
static void check_count_rows(const Kernels *set, uint32_t count, Rng *rng) {
    enum { WIDTH = 2 * COUNT_ROWS_BLOCK };
    uint8_t matrix[MATRIX_ROWS][WIDTH];
    uint32_t *index = MD_NEW(uint32_t, count);
    float *out = array_of_ones(WIDTH);

    for (uint32_t r = 0; r < MATRIX_ROWS; r++)
        for (uint32_t i = 0; i < WIDTH; i++)
            matrix[r][i] = i % 7 == 0 || rng_below(rng, 2);
    for (uint32_t k = 0; k < count; k++)
        index[k] = rng_below(rng, MATRIX_ROWS);
    set->count_rows(out, &matrix[0][0], WIDTH, index, count);
    for (uint32_t i = 0; i < WIDTH; i++) {
        uint32_t sum = 1;

        for (uint32_t k = 0; k < count; k++)
            sum += matrix[index[k]][i];
        assert_close(out[i], sum, 0);
    }
}

static void check_keep_above(const Kernels *set, uint32_t count, Rng *rng) {
    float *values = random_floats(count, rng);
    uint32_t *index = MD_NEW(uint32_t, count);
    float *kept = MD_NEW(float, count);
    uint32_t at = 0;

    for (uint32_t i = 0; i < count; i += 5)
        values[i] = 0.25f;

    uint32_t found = set->keep_above(index, kept, values, count, 0.25f);

    for (uint32_t i = 0; i < count; i++)
        if (values[i] > 0.25f) {
            assert_int_equal(index[at], i);
            assert_true(kept[at++] == values[i]);
        }
    assert_int_equal(found, at);
}

static void check_arithmetic(const Kernels *set, uint32_t count, Rng *rng) {
    float *a = random_floats(count, rng);
    float *b = random_floats(count, rng);
    float *sum = array_copy(a, count * sizeof(float));
    float *dots = MD_NEW(float, count);
    float *norms = MD_NEW(float, count);
    float *distances = MD_NEW(float, count);
    double squares = 0, largest = 0, light = 0, products = 0;

    /* Rows of one column: 0.5 against each of b. */
    for (uint32_t i = 0; i < count; i++) {
        dots[i] = 0.5f * b[i];
        norms[i] = b[i] * b[i];
    }
    set->tanimoto(distances, dots, norms, 0.25f, 2, count);
    set->add_scaled(sum, b, -3, count);
    for (uint32_t i = 0; i < count; i++) {
        largest = fmax(largest, fabsf(a[i]));
        light += a[i] <= 0.1f ? norms[i] : 0;
        products += a[i] * b[i];
        squares += pow(a[i] - b[i], 2);
        assert_close(sum[i], a[i] - 3.0 * b[i], 1e-6);
        assert_close(distances[i], pow(0.5 - b[i], 2) / (0.25 + norms[i] - 0.5 * b[i] + 2), 1e-6);
    }
    assert_close(set->squared_distance(a, b, count), squares, 1e-5);
    assert_close(set->weight_up_to(a, norms, count, 0.1f), light, 1e-5);
    assert_close(set->dot(a, b, count), products, 1e-5);
    assert_close(set->largest_size(a, count), largest, 0);
}

static void check_adam(const Kernels *set, uint32_t count, Rng *rng) {
    float *start = random_floats(count, rng);
    float *gradient = random_floats(count, rng);
    float *weight = array_copy(start, count * sizeof(float));
    float *mean = array_copy(start, count * sizeof(float));
    float *variance = array_of_ones(count);

    set->adam(weight, mean, variance, gradient, count, (AdamStep){0.1f, 0.01f});
    for (uint32_t i = 0; i < count; i++) {
        assert_close(mean[i], 0.9 * start[i] + 0.1 * gradient[i], 1e-6);
        assert_close(variance[i], 0.999 + 0.001 * gradient[i] * gradient[i], 1e-6);
        assert_close(weight[i], start[i] - 0.1 * mean[i] / (sqrtf(variance[i]) + 0.01), 1e-6);
    }
}

static void check_find_below(const Kernels *set, uint32_t count, Rng *rng) {
    float *values = random_floats(count, rng);

    for (uint32_t i = 0; i < count; i += 6)
        values[i] = i % 12 ? NAN : -0.9f;
    for (uint32_t from = 0; from <= count; from++) {
        uint32_t first = from;

        while (first < count && !(values[first] < -0.9f))
            first++;
        assert_int_equal(set->find_below(values, from, count, -0.9f), first);
    }
}

static void check_set(const Kernels *set) {
    Rng rng = {1};

    for (size_t i = 0; i < MD_LENGTH(lengths); i++) {
        check_sum_rows(set, lengths[i], &rng);
        check_keep_above(set, lengths[i], &rng);
        check_count_rows(set, lengths[i], &rng);
        check_arithmetic(set, lengths[i], &rng);
        check_adam(set, lengths[i], &rng);
        check_find_below(set, lengths[i], &rng);
    }
}

static void every_set_matches_plain_loops(void **state) {
    for (size_t s = 0; s < kernel_set_count; s++)
        check_set(kernel_sets[s]);
}

static void the_widest_set_is_chosen(void **state) {
    const Kernels *widest = &kernels_portable;

#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512vnni"))
        widest = &kernels_avx512;
    else if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        widest = &kernels_avx2;
#endif
    assert_ptr_equal(kernels, widest);
    assert_ptr_equal(kernel_sets[0], &kernels_portable);
}

static void every_set_gives_the_same_scores(void **state) {
    Rng rng = {1};

    for (Method method = METHOD_AUTO; method <= METHOD_TREES; method++) {
        Model *model = generated_model(method, SHAPE_NUMBERS, true);
        Scorer **scorers = MD_NEW(Scorer *, kernel_set_count);
        float *logit = MD_NEW(float, kernel_set_count);
        float *drift = MD_NEW(float, kernel_set_count);

        for (size_t s = 0; s < kernel_set_count; s++)
            scorers[s] = scorer_create(model);
        for (uint32_t kind = 0; kind <= GENERATED_KINDS; kind++) {
            RawRow *row = generated_row(SHAPE_NUMBERS, kind, &rng);

            for (size_t s = 0; s < kernel_set_count; s++) {
                kernels = kernel_sets[s];
                scorer_load(scorers[s], row);
                logit[s] = scorer_logit(scorers[s]);
                drift[s] = scorer_drift(scorers[s]).value;
            }
            for (size_t s = 1; s < kernel_set_count; s++) {
                assert_close(logit[s], logit[0], 1e-4);
                assert_close(drift[s], drift[0], 1e-4);
            }
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(the_widest_set_is_chosen),
        TEST(every_set_matches_plain_loops),
        TEST(every_set_gives_the_same_scores),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
