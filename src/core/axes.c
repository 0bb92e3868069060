/* A few rounds of subspace iteration on a sample. */
#include "core/axes.h"

#include <math.h>

#include "core/arrays.h"
#include "core/kernels.h"
#include "core/rng.h"
#include "core/row.h"

#define SAMPLE_POINTS 1024
#define ITERATIONS 3

/* Give an axis length 1 and square it to those before it, or zero it if they all but span it. */
static void square_axis(float *axes, uint32_t a, uint32_t width) {
    float *axis = axes + (size_t)a * width;
    float length = 0;

    for (int pass = 0; pass < 2; pass++) {
        for (const float *earlier = axes; earlier < axis; earlier += width)
            kernels->add_scaled(axis, earlier, -kernels->dot(axis, earlier, width), width);
        length = sqrtf(kernels->dot(axis, axis, width));
        for (uint32_t k = 0; k < width; k++)
            axis[k] /= length;
    }
    if (!(length > 0.5f))
        memset(axis, 0, width * sizeof(float));
}

/* [taken][width] points from all over the list, counted from their centre, which is set. */
static float *centred_sample(float *centre, Points points, size_t taken) {
    size_t width = points.width;
    float *sample = MD_NEW(float, taken *width);

    for (size_t i = 0; i < taken; i++) {
        points_get(sample + i * width, points, i * points.count / taken);
        kernels->add_scaled(centre, sample + i * width, 1 / (float)taken, width);
    }
    for (size_t i = 0; i < taken; i++)
        kernels->add_scaled(sample + i * width, centre, -1, width);
    return sample;
}

Axes axes_find(Points points, uint32_t axis_count) {
    uint32_t width = points.width;
    uint32_t taken = MD_MIN(points.count, SAMPLE_POINTS);
    float *centre = MD_NEW(float, width);
    float *sample = centred_sample(centre, points, taken);
    float *columns = array_transposed(sample, taken, width);
    float *axes = MD_NEW(float, (size_t)axis_count *width);
    SparseRow along = sparse_row_of_all(MD_MAX(taken, width));
    Rng rng = {1};

    for (size_t i = 0; i < (size_t)axis_count * width; i++)
        axes[i] = (float)rng_uniform(&rng) - 0.5f;
    for (int iteration = 0; iteration < ITERATIONS; iteration++)
        for (uint32_t a = 0; a < axis_count; a++) {
            float *axis = axes + (size_t)a * width;

            md_check_interrupts();
            kernels->sum_rows(along.value, NULL, columns, taken, along.column, axis, width);
            kernels->sum_rows(axis, NULL, sample, width, along.column, along.value, taken);
            square_axis(axes, a, width);
        }
    md_free(sample);
    md_free(columns);
    return (Axes){axis_count, centre, array_transposed(axes, axis_count, width)};
}
