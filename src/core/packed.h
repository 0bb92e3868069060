/*
 * Large matrices in 16 bits a number (bfloat16), for scoring.
 *
 * One row at a time, a product is bound by reading the matrix, so half the bytes take about half
 * the time. Training ends by rounding such matrices, so the packed form holds exactly the model's
 * numbers.
 */
#ifndef MDRIFT_CORE_PACKED_H
#define MDRIFT_CORE_PACKED_H

#include "core/row.h"

typedef struct Matrix {
    const float *values; /* [rows][width] */
    size_t width;
    uint32_t *packed; /* as Kernels.sum_packed_rows reads it; NULL if `values` is used */
    size_t packed_width;
    float *sums; /* [packed_width] */
} Matrix;

/* Round the numbers to what can be packed, if the matrix is large enough for that to pay. */
void matrix_round(float *values, size_t rows, size_t width);

/* Packs a matrix that was rounded. */
Matrix matrix_make(const float *values, size_t rows, size_t width);

/* out[width] = start[width] + the row times the matrix. start may be NULL for zeros. */
void matrix_apply(float *out, const float *start, const Matrix *matrix, const SparseRow *row);

#endif
