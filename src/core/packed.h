/*
 * Large matrices in a byte a number, for scoring.
 *
 * One row at a time, a product is bound by reading the matrix, so fewer bytes take less time. Each
 * row of the matrix is a unit times whole numbers from -127 to 127. Training ends by rounding such
 * matrices, so the packed form holds exactly the model's numbers.
 */
#ifndef MDRIFT_CORE_PACKED_H
#define MDRIFT_CORE_PACKED_H

#include "core/kernels.h"
#include "core/row.h"

typedef struct Matrix {
    const float *values; /* [rows][width]; not read if there is a packed form */
    size_t width;
    int16_t *packed; /* as Kernels.sum_packed_rows reads it, or NULL */
    float *unit;     /* [rows] */
    float *sums;     /* [packed_width(width)] */
} Matrix;

static inline size_t packed_width(size_t width) {
    return (width + PACKED_BLOCK - 1) / PACKED_BLOCK * PACKED_BLOCK;
}

/* Round the numbers to what can be packed. */
void matrix_round(float *values, size_t rows, size_t width);

/* Packs a matrix if it was rounded. */
Matrix matrix_make(const float *values, size_t rows, size_t width);

/* out[width] += the row times the matrix. */
void matrix_add(float *out, const Matrix *matrix, const SparseRow *row);

/* Add some whole blocks of the columns of that product to out[from..to). The matrix is packed. */
void matrix_add_columns(float *out, const Matrix *matrix, size_t from, size_t to,
                        const SparseRow *row);

#endif
