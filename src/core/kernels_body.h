/* The source of every set of kernels. Define KERNELS_SYMBOL, KERNELS_NAME and LANES first. */
#include <math.h>

#include "core/kernels.h"

#if LANES == 8 && defined(__AVX2__)
#define HAVE_AVX2
#include <immintrin.h>
#endif

typedef float Lanes __attribute__((vector_size(LANES * sizeof(float)), aligned(4), may_alias));

/* sum_rows over a band of `vectors` registers, so that the sums never leave them. */
static inline __attribute__((always_inline)) void
sum_band(float *out, const float *start, const float *matrix, size_t width, const uint32_t *index,
         const float *weight, size_t count, size_t at, int vectors) {
    Lanes sum[8];

    for (int v = 0; v < vectors; v++)
        sum[v] = start ? ((const Lanes *)(start + at))[v] : (Lanes){0};
    for (size_t k = 0; k < count; k++) {
        const Lanes *row = (const Lanes *)(matrix + index[k] * width + at);

        for (int v = 0; v < vectors; v++)
            sum[v] += weight[k] * row[v];
    }
    for (int v = 0; v < vectors; v++)
        ((Lanes *)(out + at))[v] = sum[v];
}

static void sum_few_rows(float *out, const float *start, const float *matrix, size_t width,
                         const uint32_t *index, const float *weight, size_t count) {
    const size_t lanes = LANES;
    size_t at = 0;

    for (; at + 8 * lanes <= width; at += 8 * lanes)
        sum_band(out, start, matrix, width, index, weight, count, at, 8);
    for (; at + 4 * lanes <= width; at += 4 * lanes)
        sum_band(out, start, matrix, width, index, weight, count, at, 4);
    for (; at + lanes <= width; at += lanes)
        sum_band(out, start, matrix, width, index, weight, count, at, 1);
    for (; at < width; at++) {
        float sum = start ? start[at] : 0;

        for (size_t k = 0; k < count; k++)
            sum += weight[k] * matrix[index[k] * width + at];
        out[at] = sum;
    }
}

/* Wide rows are taken a few at a time, so that the prefetcher can follow each to its end. */
static void sum_rows(float *out, const float *start, const float *matrix, size_t width,
                     const uint32_t *index, const float *weight, size_t count) {
    size_t group = width > 128 ? 8 : count;
    size_t done = 0;

    do {
        size_t take = MD_MIN(group, count - done);

        sum_few_rows(out, done ? out : start, matrix, width, index + done, weight + done, take);
        done += take;
    } while (done < count);
}

static uint32_t keep_positive(uint32_t *index, float *kept, const float *values, uint32_t count) {
    uint32_t found = 0;

    for (uint32_t i = 0; i < count; i++) {
        index[found] = i;
        kept[found] = values[i];
        found += values[i] > 0;
    }
    return found;
}

static float squared_distance(const float *a, const float *b, size_t count) {
    Lanes sums = {0};
    float sum = 0;
    size_t i = 0;

    for (; i + LANES <= count; i += LANES) {
        Lanes gap = *(const Lanes *)(a + i) - *(const Lanes *)(b + i);

        sums += gap * gap;
    }
    for (; i < count; i++)
        sum += (a[i] - b[i]) * (a[i] - b[i]);
    for (int lane = 0; lane < LANES; lane++)
        sum += sums[lane];
    return sum;
}

static void add_scaled(float *restrict out, const float *restrict values, float scale,
                       size_t count) {
    for (size_t i = 0; i < count; i++)
        out[i] += scale * values[i];
}

/* The tiny terms keep idle moments from decaying into denormal numbers, which are slow. */
static void adam(float *restrict weight, float *restrict mean, float *restrict variance,
                 const float *restrict gradient, size_t count, AdamStep step) {
    for (size_t i = 0; i < count; i++) {
        float g = gradient[i];

        mean[i] = ADAM_BETA1 * mean[i] + ((1 - ADAM_BETA1) * g + 1e-25f);
        variance[i] = ADAM_BETA2 * variance[i] + ((1 - ADAM_BETA2) * g * g + 1e-30f);
        weight[i] =
            step.keep * weight[i] - step.rate * mean[i] / (sqrtf(variance[i]) + step.epsilon);
    }
}

static void tanimoto(float *restrict dots, const float *restrict norms, float norm, float offset,
                     size_t count) {
    for (size_t i = 0; i < count; i++) {
        float joint = norm + norms[i] - dots[i];
        float apart = joint - dots[i];

        dots[i] = (apart > 0 ? apart : 0) / (joint + offset);
    }
}

static uint32_t find_below(const float *values, uint32_t from, uint32_t count, float limit) {
#ifdef HAVE_AVX2
    __m256 limits = _mm256_set1_ps(limit);

    while (from + 8 <= count &&
           !_mm256_movemask_ps(_mm256_cmp_ps(_mm256_loadu_ps(values + from), limits, _CMP_LT_OQ)))
        from += 8;
#endif
    while (from < count && !(values[from] < limit))
        from++;
    return from;
}

const Kernels KERNELS_SYMBOL = {
    .name = KERNELS_NAME,
    .sum_rows = sum_rows,
    .keep_positive = keep_positive,
    .squared_distance = squared_distance,
    .add_scaled = add_scaled,
    .adam = adam,
    .tanimoto = tanimoto,
    .find_below = find_below,
};
