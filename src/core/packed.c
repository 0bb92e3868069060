#include "core/packed.h"

#include "core/arrays.h"

/* A unit has so few digits that its multiples are exact, and is so large that they are normal. */
#define UNIT_BITS 0xffffff00U
#define LEAST_UNIT 0x1p-100f

/* Rounding a row does not change its unit. */
static float unit_of(const float *row, size_t width) {
    float unit = kernels->largest_size(row, width) / PACKED_MOST;
    uint32_t bits;

    memcpy(&bits, &unit, sizeof(bits));
    bits &= UNIT_BITS;
    memcpy(&unit, &bits, sizeof(bits));
    return MD_MAX(unit, LEAST_UNIT);
}

void matrix_round(float *values, size_t rows, size_t width) {
    for (size_t r = 0; r < rows; r++) {
        float *row = values + r * width;
        float unit = unit_of(row, width);
        float inverse = 1 / unit;

        for (size_t i = 0; i < width; i++)
            row[i] = unit * (float)nearest_whole(row[i] * inverse);
    }
}

/* Returns whether the words hold the block exactly. */
static bool pack_block(int16_t *restrict words, const float *restrict block, float unit) {
    const size_t half = PACKED_BLOCK / 2;
    float inverse = 1 / unit;
    int inexact = 0;

    for (size_t i = 0; i < half; i++) {
        int8_t high = (int8_t)nearest_whole(block[i] * inverse);
        int8_t low = (int8_t)nearest_whole(block[i + half] * inverse);

        inexact |= (unit * (float)high != block[i]) | (unit * (float)low != block[i + half]);
        words[i] = (int16_t)(256 * high + 128 + low);
    }
    return !inexact;
}

Matrix matrix_make(const float *values, size_t rows, size_t width) {
    Matrix matrix = {.values = values, .width = width};
    size_t padded = packed_width(width);

    int16_t *packed = array_on_cache_line(rows * padded);

    matrix.sums = MD_NEW(float, padded);
    matrix.unit = MD_NEW(float, rows);
    for (size_t r = 0; r < rows; r++) {
        const float *row = memcpy(matrix.sums, values + r * width, width * sizeof(float));

        matrix.unit[r] = unit_of(row, width);
        for (size_t at = 0; at < padded; at += PACKED_BLOCK)
            if (!pack_block(packed + (r * padded + at) / 2, row + at, matrix.unit[r]))
                return matrix;
    }
    matrix.packed = packed;
    return matrix;
}

void matrix_add_columns(float *out, const Matrix *matrix, size_t from, size_t to,
                        const SparseRow *row) {
    kernels->sum_packed_rows(out + from, to - from, matrix->packed + from / 2, matrix->unit,
                             packed_width(matrix->width), row->column, row->value, row->count);
}

void matrix_add(float *out, const Matrix *matrix, const SparseRow *row) {
    size_t padded = packed_width(matrix->width);

    if (!matrix->packed)
        kernels->sum_rows(out, out, matrix->values, matrix->width, row->column, row->value,
                          row->count);
    else if (padded == matrix->width)
        matrix_add_columns(out, matrix, 0, padded, row);
    else {
        memcpy(matrix->sums, out, matrix->width * sizeof(float));
        matrix_add_columns(matrix->sums, matrix, 0, padded, row);
        memcpy(out, matrix->sums, matrix->width * sizeof(float));
    }
}
