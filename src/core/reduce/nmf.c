/* Hierarchical alternating least squares (Cichocki and Phan, 2009), on sparse rows. */
#include "core/reduce/nmf.h"

#include <math.h>
#include <string.h>

#include "core/kernels.h"

#define ROUNDS 60

/* Sweeps are cheap beside the sparse products that they follow. */
#define SWEEPS_PER_ROUND 2

/* A component this short is dead, and gets no weight. */
#define LEAST_OVERLAP 1e-12f

/* Sweeps end once none moves a weight by more than this share of the largest. */
#define TOLERANCE 1e-4f

void nmf_descend(float *weights, float *dots, const float *overlap, size_t width, uint32_t sweeps) {
    for (size_t k = 0; k < width; k++)
        if (weights[k] != 0)
            kernels->add_scaled(dots, overlap + k * width, -weights[k], width);
    while (sweeps-- > 0) {
        float largest = 0;
        float moved = 0;

        for (size_t k = 0; k < width; k++) {
            float own = overlap[k * width + k];
            float next = own > LEAST_OVERLAP ? MD_MAX(weights[k] + dots[k] / own, 0) : 0;

            if (next != weights[k])
                kernels->add_scaled(dots, overlap + k * width, weights[k] - next, width);
            moved = MD_MAX(moved, fabsf(next - weights[k]));
            largest = MD_MAX(largest, next);
            weights[k] = next;
        }
        if (moved <= TOLERANCE * largest)
            return;
    }
}

/* out[width][width]: the dot products of the columns of matrix[rows][width]. */
static void measure_overlap(float *out, const float *matrix, size_t rows, size_t width) {
    memset(out, 0, width * width * sizeof(float));
    for (const float *row = matrix; row < matrix + rows * width; row += width) {
        md_check_interrupts();
        for (size_t k = 0; k < width; k++)
            if (row[k] != 0)
                kernels->add_scaled(out + k * width, row, row[k], width);
    }
}

static void normalise_basis(Factors *factors) {
    size_t width = factors->width;
    float *inverse = MD_NEW(float, width);

    measure_overlap(factors->overlap, factors->basis, factors->columns, width);
    for (size_t k = 0; k < width; k++)
        if (factors->overlap[k * width + k] > LEAST_OVERLAP)
            inverse[k] = 1 / sqrtf(factors->overlap[k * width + k]);
    for (size_t column = 0; column < factors->columns; column++)
        for (size_t k = 0; k < width; k++)
            factors->basis[column * width + k] *= inverse[k];
    for (size_t j = 0; j < width; j++)
        for (size_t k = 0; k < width; k++)
            factors->overlap[j * width + k] *= inverse[j] * inverse[k];
    md_free(inverse);
}

void nmf_learn(Factors *factors, const SparseRow *rows, uint32_t count) {
    size_t width = factors->width;
    float *weights = MD_NEW(float, width *count);
    float *row_dots = MD_NEW(float, width);
    float *column_dots = MD_NEW(float, width * factors->columns);

    normalise_basis(factors);
    for (uint32_t round = 0; round < ROUNDS; round++) {
        memset(column_dots, 0, factors->columns * width * sizeof(float));
        for (uint32_t r = 0; r < count; r++) {
            const SparseRow *row = &rows[r];
            float *own = weights + r * width;

            md_progress("components", round, ROUNDS);
            kernels->sum_rows(row_dots, NULL, factors->basis, width, row->column, row->value,
                              row->count);
            nmf_descend(own, row_dots, factors->overlap, width, SWEEPS_PER_ROUND);
            for (uint32_t i = 0; i < row->count; i++)
                kernels->add_scaled(column_dots + row->column[i] * width, own, row->value[i],
                                    width);
        }
        measure_overlap(factors->overlap, weights, count, width);
        for (size_t column = 0; column < factors->columns; column++) {
            md_check_interrupts();
            nmf_descend(factors->basis + column * width, column_dots + column * width,
                        factors->overlap, width, SWEEPS_PER_ROUND);
        }
        normalise_basis(factors);
    }
    md_free(weights);
    md_free(row_dots);
    md_free(column_dots);
}
