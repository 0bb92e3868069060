/* The inner loops, compiled once for any processor and once for AVX2 with FMA. */
#ifndef MDRIFT_CORE_KERNELS_H
#define MDRIFT_CORE_KERNELS_H

#include "core/host.h"

/* count_rows takes widths that are multiples of this. */
#define COUNT_ROWS_BLOCK 128

/* In a packed row, word i of each 32 has number i of 64 in its high half and i + 32 in its low. */
#define PACKED_BLOCK 64

/* One step of Adam, with the bias corrections folded into rate and epsilon. */
typedef struct AdamStep {
    float rate;
    float epsilon;
    float keep; /* what weight decay leaves of a weight */
} AdamStep;

#define ADAM_BETA1 0.9f
#define ADAM_BETA2 0.999f

typedef struct Kernels {
    const char *name;

    /*
     * out[width] = start[width] + the sum over k < count of weight[k] * matrix[index[k]][width].
     * start may be out, or NULL for zeros.
     */
    void (*sum_rows)(float *out, const float *start, const float *matrix, size_t width,
                     const uint32_t *index, const float *weight, size_t count);

    /* The same, added to out, for a packed matrix whose width is a multiple of PACKED_BLOCK. */
    void (*sum_packed_rows)(float *out, const uint32_t *matrix, size_t width, const uint32_t *index,
                            const float *weight, size_t count);

    /* out[width] += the sum over k < count of matrix[index[k]][width], whose bytes are 0 or 1. */
    void (*count_rows)(float *out, const uint8_t *matrix, size_t width, const uint32_t *index,
                       size_t count);

    /* List the values above zero and where they are, in room for count + 8. kept may be values. */
    uint32_t (*keep_positive)(uint32_t *index, float *kept, const float *values, uint32_t count);

    float (*squared_distance)(const float *a, const float *b, size_t count);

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
extern const Kernels kernels_avx2; /* on x86-64 only */

/* The fastest set that this processor runs, chosen when the library is loaded. */
extern const Kernels *kernels;

#endif
