#include "core/packed.h"

#include <string.h>

#include "core/kernels.h"

/* A smaller matrix stays in the cache anyway, and a narrower one would be mostly padding. */
#define LEAST_NUMBERS 32768

#define KEPT_BITS 0xffff0000U

static bool worth_packing(size_t rows, size_t width) {
    return rows * width >= LEAST_NUMBERS && width >= PACKED_BLOCK;
}

static inline uint32_t bits_of(float value) {
    uint32_t bits;

    memcpy(&bits, &value, sizeof(bits));
    return bits;
}

void matrix_round(float *values, size_t rows, size_t width) {
    for (size_t i = 0; worth_packing(rows, width) && i < rows * width; i++) {
        uint32_t bits = (bits_of(values[i]) + 0x8000) & KEPT_BITS;

        memcpy(&values[i], &bits, sizeof(bits));
    }
}

Matrix matrix_make(const float *values, size_t rows, size_t width) {
    const size_t half = PACKED_BLOCK / 2;
    Matrix matrix = {.values = values, .width = width};
    uint32_t any_bits = 0;

    if (!worth_packing(rows, width))
        return matrix;
    for (size_t i = 0; i < rows * width; i++)
        any_bits |= bits_of(values[i]);
    if (any_bits & ~KEPT_BITS)
        return matrix;
    matrix.packed_width = (width + PACKED_BLOCK - 1) / PACKED_BLOCK * PACKED_BLOCK;
    matrix.sums = MD_NEW(float, matrix.packed_width);

    /* One line more than is needed, to start on a cache line. */
    char *bytes = md_alloc(rows * matrix.packed_width * 2 + 64);
    uint32_t *word = matrix.packed = (uint32_t *)(bytes + -(uintptr_t)bytes % 64);

    for (size_t r = 0; r < rows; r++) {
        const float *padded = memcpy(matrix.sums, values + r * width, width * sizeof(float));

        for (size_t at = 0; at < matrix.packed_width; at += PACKED_BLOCK)
            for (size_t i = at; i < at + half; i++)
                *word++ = bits_of(padded[i]) | bits_of(padded[i + half]) >> 16;
    }
    return matrix;
}

void matrix_apply(float *out, const float *start, const Matrix *matrix, const SparseRow *row) {
    if (!matrix->packed) {
        kernels->sum_rows(out, start, matrix->values, matrix->width, row->column, row->value,
                          row->count);
        return;
    }
    memset(matrix->sums, 0, matrix->packed_width * sizeof(float));
    if (start)
        memcpy(matrix->sums, start, matrix->width * sizeof(float));
    kernels->sum_packed_rows(matrix->sums, matrix->packed, matrix->packed_width, row->column,
                             row->value, row->count);
    memcpy(out, matrix->sums, matrix->width * sizeof(float));
}
