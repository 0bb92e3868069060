/* The inner loops, compiled for any processor, for AVX2 with FMA, and for AVX-512. */
#ifndef MDRIFT_CORE_KERNELS_H
#define MDRIFT_CORE_KERNELS_H

#include <string.h>

#include "core/host.h"

/* count_rows takes widths that are multiples of this. */
#define COUNT_ROWS_BLOCK 128

/* The floats in the widest register. */
#define KEEP_SPARE 16

/* A cache line of 16-bit numbers. */
#define SHORTS_BLOCK 32

/*
 * A packed row has whole numbers of at most PACKED_MOST in size, in blocks of 64. Word i of a
 * block's 32 is 256 times number i, plus number i + 32, plus 128.
 */
#define PACKED_BLOCK 64
#define PACKED_MOST 127

/* Weights are rounded too: each term of a packed sum is off by at most this share of the largest.
 */
#define PACKED_ERROR 0x1.1p-16f

/* For sizes below 2^22; others give some number. Unlike lrintf, it vectorises on any processor. */
static inline int32_t nearest_whole(float value) {
    float shifted = value + 0x1.8p23f;
    uint32_t bits;

    memcpy(&bits, &shifted, sizeof(bits));
    return (int32_t)(bits - 0x4b400000U);
}

/* One step of Adam, with the bias corrections folded into rate and epsilon. */
typedef struct AdamStep {
    float rate;
    float epsilon;
} AdamStep;

#define ADAM_BETA1 0.9f
#define ADAM_BETA2 0.999f

typedef struct Kernels {
    /*
     * out[width] = start[width] + the sum over k < count of weight[k] * matrix[index[k]][width].
     * start may be out, or NULL for zeros.
     */
    void (*sum_rows)(float *out, const float *start, const float *matrix, size_t width,
                     const uint32_t *index, const float *weight, size_t count);

    /*
     * The same, added to out[columns], for a packed matrix whose row r stands for unit[r] times its
     * numbers. It starts on a cache line; columns and width are multiples of PACKED_BLOCK.
     */
    void (*sum_packed_rows)(float *out, size_t columns, const int16_t *matrix, const float *unit,
                            size_t width, const uint32_t *index, const float *weight, size_t count);

    /* out[width] += the sum over k < count of matrix[index[k]][width], whose bytes are 0 or 1. */
    void (*count_rows)(float *out, const uint8_t *matrix, size_t width, const uint32_t *index,
                       size_t count);

    /*
     * List the values above a floor and where they are. It may write up to KEEP_SPARE entries
     * beyond the list's end, but never more than count in all.
     */
    uint32_t (*keep_above)(uint32_t *index, float *kept, const float *values, uint32_t count,
                           float floor);

    /* The sum of the weights whose values are at most the limit. */
    float (*weight_up_to)(const float *values, const float *weights, size_t count, float limit);

    /* The greatest absolute value. */
    float (*largest_size)(const float *values, size_t count);

    float (*dot)(const float *a, const float *b, size_t count);
    float (*squared_distance)(const float *a, const float *b, size_t count);

    /*
     * out[k] = the squared distance from the point to matrix[index[k]][width] times unit[width].
     * The width is a multiple of SHORTS_BLOCK.
     */
    void (*distances_to_rows)(float *out, const float *point, const int16_t *matrix,
                              const float *unit, size_t width, const uint32_t *index, size_t count);

    /* out += scale * values */
    void (*add_scaled)(float *out, const float *values, float scale, size_t count);

    void (*adam)(float *weight, float *mean, float *variance, const float *gradient, size_t count,
                 AdamStep step);

    /*
     * Turn one row's dot products with `count` others into |a - b|^2 / (|a|^2 + |b|^2 - a.b +
     * offset). `norm` and `norms` are squared lengths.
     */
    void (*tanimoto)(float *out, const float *dots, const float *norms, float norm, float offset,
                     size_t count);

    /* The first index from `from` on whose value is below `limit`, or count. */
    uint32_t (*find_below)(const float *values, uint32_t from, uint32_t count, float limit);
} Kernels;

extern const Kernels kernels_portable;
extern const Kernels kernels_avx2;   /* on x86-64 only */
extern const Kernels kernels_avx512; /* likewise */

/* The sets that this processor runs, slowest first. */
extern const Kernels *kernel_sets[];
extern size_t kernel_set_count;

/* The fastest of them, chosen when the library is loaded. */
extern const Kernels *kernels;

#endif
