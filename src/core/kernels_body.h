/* The source of every set of kernels. Define KERNELS_SYMBOL, KERNELS_NAME and LANES first. */
#include <math.h>

#include "core/kernels.h"

#if LANES == 8 && defined(__AVX2__)
#define HAVE_AVX2
#include <immintrin.h>

/* The places of the set bits of each 4-bit number, a byte each. */
static const uint32_t set_bits[16] = {0x0,   0x0,     0x1,     0x100,    0x2,   0x200,
                                      0x201, 0x20100, 0x3,     0x300,    0x301, 0x30100,
                                      0x302, 0x30200, 0x30201, 0x3020100};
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

typedef uint32_t Words __attribute__((vector_size(sizeof(Lanes)), aligned(4), may_alias));

static void sum_packed_rows(float *out, const uint32_t *matrix, size_t width, const uint32_t *index,
                            const float *weight, size_t count) {
    enum { VECTORS = PACKED_BLOCK / 2 / LANES, GROUP = 16 };

    for (size_t first = 0; first < count; first += GROUP)
        for (size_t at = 0; at < width; at += PACKED_BLOCK) {
            Lanes *sums = (Lanes *)(out + at);
            Lanes high[VECTORS];
            Lanes low[VECTORS];

            for (int v = 0; v < VECTORS; v++) {
                high[v] = sums[v];
                low[v] = sums[VECTORS + v];
            }
            for (size_t k = first; k < MD_MIN(first + GROUP, count); k++) {
                const Words *row = (const Words *)(matrix + (index[k] * width + at) / 2);

                for (int v = 0; v < VECTORS; v++) {
                    high[v] += weight[k] * (Lanes)(row[v] & 0xffff0000U);
                    low[v] += weight[k] * (Lanes)(row[v] << 16);
                }
            }
            for (int v = 0; v < VECTORS; v++) {
                sums[v] = high[v];
                sums[VECTORS + v] = low[v];
            }
        }
}

typedef uint8_t Bytes __attribute__((vector_size(sizeof(Lanes)), aligned(1), may_alias));

/* Bytes are summed as bytes, as many rows at a time as cannot overflow one. */
static void count_rows(float *restrict out, const uint8_t *matrix, size_t width,
                       const uint32_t *index, size_t count) {
    enum { VECTORS = COUNT_ROWS_BLOCK / sizeof(Bytes) };

    for (size_t first = 0; first < count; first += UINT8_MAX)
        for (size_t at = 0; at < width; at += COUNT_ROWS_BLOCK) {
            Bytes sum[VECTORS] = {0};
            uint8_t totals[COUNT_ROWS_BLOCK];

            for (size_t k = first; k < MD_MIN(first + UINT8_MAX, count); k++)
                for (int v = 0; v < VECTORS; v++)
                    sum[v] += ((const Bytes *)(matrix + index[k] * width + at))[v];
            for (int v = 0; v < VECTORS; v++)
                ((Bytes *)totals)[v] = sum[v];
            for (size_t i = 0; i < COUNT_ROWS_BLOCK; i++)
                out[at + i] += (float)totals[i];
        }
}

static uint32_t keep_positive(uint32_t *index, float *kept, const float *values, uint32_t count) {
    uint32_t found = 0;
    uint32_t i = 0;

#ifdef HAVE_AVX2
    for (; i + 8 <= count; i += 8) {
        __m256 eight = _mm256_loadu_ps(values + i);
        int mask = _mm256_movemask_ps(_mm256_cmp_ps(eight, _mm256_setzero_ps(), _CMP_GT_OQ));
        uint64_t low = (uint64_t)set_bits[mask & 15];
        uint64_t high = set_bits[mask >> 4] + 0x04040404U;
        __m256i places = _mm256_cvtepu8_epi32(
            _mm_cvtsi64_si128((int64_t)(low | high << (8 * __builtin_popcount(mask & 15)))));

        _mm256_storeu_ps(kept + found, _mm256_permutevar8x32_ps(eight, places));
        _mm256_storeu_si256((__m256i *)(index + found),
                            _mm256_add_epi32(places, _mm256_set1_epi32((int)i)));
        found += (uint32_t)__builtin_popcount(mask);
    }
#endif
    for (; i < count; i++) {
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

static void tanimoto(float *restrict out, const float *dots, const float *restrict norms,
                     float norm, float offset, size_t count) {
    for (size_t i = 0; i < count; i++) {
        float joint = norm + norms[i] - dots[i];
        float apart = joint - dots[i];

        out[i] = (apart > 0 ? apart : 0) / (joint + offset);
    }
}

static uint32_t find_below(const float *values, uint32_t from, uint32_t count, float limit) {
#ifdef HAVE_AVX2
    __m256 limits = _mm256_set1_ps(limit);

    for (; from + 32 <= count; from += 32) {
        __m256 below = _mm256_setzero_ps();

        for (size_t at = 0; at < 32; at += 8)
            below = _mm256_or_ps(
                below, _mm256_cmp_ps(_mm256_loadu_ps(values + from + at), limits, _CMP_LT_OQ));
        if (_mm256_movemask_ps(below))
            break;
    }
#endif
    while (from < count && !(values[from] < limit))
        from++;
    return from;
}

const Kernels KERNELS_SYMBOL = {
    .name = KERNELS_NAME,
    .sum_rows = sum_rows,
    .sum_packed_rows = sum_packed_rows,
    .count_rows = count_rows,
    .keep_positive = keep_positive,
    .squared_distance = squared_distance,
    .add_scaled = add_scaled,
    .adam = adam,
    .tanimoto = tanimoto,
    .find_below = find_below,
};
