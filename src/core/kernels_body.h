/* The source of every set of kernels. Define KERNELS_SYMBOL and LANES first. */
#include <math.h>

#include "core/kernels.h"

_Static_assert(LANES <= KEEP_SPARE, "keep_above writes whole registers");

typedef float Lanes __attribute__((vector_size(LANES * sizeof(float)), aligned(4), may_alias));
typedef int32_t Ints __attribute__((vector_size(sizeof(Lanes)), aligned(4), may_alias));
typedef int16_t Shorts __attribute__((vector_size(sizeof(Lanes)), aligned(2), may_alias));

#if LANES > 4
#include "core/kernels_x86.h"
#else
static inline Lanes load_shorts(const int16_t *shorts) {
    return (Lanes){shorts[0], shorts[1], shorts[2], shorts[3]};
}
#endif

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
    if (at < width && width >= lanes) {
        float last[LANES];

        /* The last band overlaps the one before, and only its new columns are kept. */
        sum_band(last, start ? start + width - lanes : NULL, matrix + width - lanes, width, index,
                 weight, count, 0, 1);
        memcpy(out + at, last + lanes - (width - at), (width - at) * sizeof(float));
        return;
    }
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

/* Without their signs, floats order as their bits do, and NaN comes last. */
static inline float largest_size(const float *values, size_t count) {
    int32_t largest = 0;
    float size;

    for (size_t i = 0; i < count; i++) {
        int32_t bits;

        memcpy(&bits, &values[i], sizeof(bits));
        largest = MD_MAX(largest, bits & INT32_MAX);
    }
    memcpy(&size, &largest, sizeof(size));
    return size;
}

#include "core/kernels_packed.h"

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

static uint32_t keep_above(uint32_t *index, float *kept, const float *values, uint32_t count,
                           float floor) {
    uint32_t found = 0;
    uint32_t i = 0;

#if LANES > 4
    for (; i + LANES <= count; i += LANES)
        found += keep_lanes(index + found, kept + found, *(const Lanes *)(values + i), i, floor);
#endif
    for (; i < count; i++) {
        index[found] = i;
        kept[found] = values[i];
        found += values[i] > floor;
    }
    return found;
}

static inline float sum_of_lanes(Lanes lanes) {
    float sums[LANES];

    *(Lanes *)sums = lanes;
    for (int half = LANES / 2; half > 0; half /= 2)
        for (int lane = 0; lane < half; lane++)
            sums[lane] += sums[lane + half];
    return sums[0];
}

static float weight_up_to(const float *values, const float *weights, size_t count, float limit) {
    const size_t lanes = LANES;
    Lanes sums[4] = {0};
    float sum = 0;
    size_t i = 0;

    for (; i + 4 * lanes <= count; i += 4 * lanes)
        for (int v = 0; v < 4; v++)
            sums[v] += (Lanes)((((const Lanes *)(values + i))[v] <= limit) &
                               (Ints)((const Lanes *)(weights + i))[v]);
    for (; i < count; i++)
        sum += weights[i] * (float)(values[i] <= limit);
    return sum + sum_of_lanes((sums[0] + sums[1]) + (sums[2] + sums[3]));
}

static inline __attribute__((always_inline)) float sum_of_pairs(const float *a, const float *b,
                                                                size_t count, bool gaps) {
    const size_t lanes = LANES;
    Lanes sums[2] = {0};
    float sum = 0;
    size_t i = 0;

    for (; i + 2 * lanes <= count; i += 2 * lanes)
        for (int v = 0; v < 2; v++) {
            Lanes x = ((const Lanes *)(a + i))[v];
            Lanes y = ((const Lanes *)(b + i))[v];

            if (gaps)
                x = y = x - y;
            sums[v] += x * y;
        }
    for (; i < count; i++)
        sum += gaps ? (a[i] - b[i]) * (a[i] - b[i]) : a[i] * b[i];
    return sum + sum_of_lanes(sums[0] + sums[1]);
}

static float dot(const float *a, const float *b, size_t count) {
    return sum_of_pairs(a, b, count, false);
}

static float squared_distance(const float *a, const float *b, size_t count) {
    return sum_of_pairs(a, b, count, true);
}

static void distances_to_rows(float *out, const float *point, const int16_t *matrix,
                              const float *unit, size_t width, const uint32_t *index,
                              size_t count) {
    enum { ROWS_AHEAD = 8, VECTORS = SHORTS_BLOCK / LANES };

    for (size_t k = 0; k < count; k++) {
        const int16_t *row = matrix + index[k] * width;
        const int16_t *ahead = matrix + index[MD_MIN(k + ROWS_AHEAD, count - 1)] * width;
        Lanes sums[2] = {0};

        for (size_t at = 0; at < width; at += SHORTS_BLOCK) {
            __builtin_prefetch(ahead + at);
            for (size_t v = 0; v < VECTORS; v++) {
                Lanes gap = ((const Lanes *)(point + at))[v] -
                            ((const Lanes *)(unit + at))[v] * load_shorts(row + at + v * LANES);

                sums[v % 2] += gap * gap;
            }
        }
        out[k] = sum_of_lanes(sums[0] + sums[1]);
    }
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
        weight[i] -= step.rate * mean[i] / (sqrtf(variance[i]) + step.epsilon);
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
#if LANES > 4
    for (; from + 32 <= count; from += 32) {
        uint32_t below = 0;

        for (size_t at = 0; at < 32; at += LANES)
            below |= lanes_below(*(const Lanes *)(values + from + at), limit) << at;
        if (below)
            return from + (uint32_t)__builtin_ctz(below);
    }
#endif
    while (from < count && !(values[from] < limit))
        from++;
    return from;
}

const Kernels KERNELS_SYMBOL = {
    .sum_rows = sum_rows,
    .sum_packed_rows = sum_packed_rows,
    .count_rows = count_rows,
    .keep_above = keep_above,
    .weight_up_to = weight_up_to,
    .largest_size = largest_size,
    .distances_to_rows = distances_to_rows,
    .dot = dot,
    .squared_distance = squared_distance,
    .add_scaled = add_scaled,
    .adam = adam,
    .tanimoto = tanimoto,
    .find_below = find_below,
};
