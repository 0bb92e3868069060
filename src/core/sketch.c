#include "core/sketch.h"

#include <float.h>
#include <math.h>

#include "core/arrays.h"
#include "core/packed.h"

#define MOST_AXES 64

/* Covers the rounding of floats and of the points' copies, as a share of the sizes involved. */
#define ROUNDING 1e-4f

/* Points are kept in slots: first the sample, then the rest in their order along the first axis. */
struct Sketch {
    uint32_t count;
    uint32_t width;
    uint32_t sampled;
    uint32_t *point_in; /* by slot */
    Axes axes;

    int16_t *shorts; /* [count][stride] points, from the centre and in units */
    float *unit;
    size_t stride;

    /* The first axis is far the longest, so it is not packed. */
    float *first;
    Matrix others;
    float radius;       /* the greatest distance of a point from the centre */
    float blur;         /* the furthest that packing moved a sketch */
    float largest_size; /* of a number in `others` */

    /* With a sketch s and the aim a, closeness = 2 a.s - s.s, which is a.a less the estimate. */
    float *offset; /* -s.s */
    float *closeness;
    size_t from, to; /* the slots beyond the sample whose closeness is known */

    SparseRow centred; /* the aim, from the centre */
    SparseRow twice;   /* 2a */
    float norm;        /* a.a */
};

/* Count the point in sketch->centred from the centre. */
static const float *centre(Sketch *sketch) {
    kernels->add_scaled(sketch->centred.value, sketch->axes.centre, -1, sketch->width);
    return sketch->centred.value;
}

/* That point's place along the axes. */
static void locate(float *out, const Sketch *sketch) {
    kernels->sum_rows(out, NULL, sketch->axes.basis, sketch->axes.count, sketch->centred.column,
                      sketch->centred.value, sketch->width);
}

/* Find the points' extent, and return the place of each along the first axis. */
static float *survey(Sketch *sketch, Points points) {
    float *along = MD_NEW(float, points.count);
    float *squares = MD_NEW(float, points.count);
    float *gaps = MD_NEW(float, points.count);

    for (size_t k = 0; k < points.width; k++) {
        const float *column = points.columns + k * points.count;
        float middle = sketch->axes.centre[k];

        md_check_interrupts();
        for (size_t r = 0; r < points.count; r++) {
            gaps[r] = column[r] * points.scale[r] - middle;
            squares[r] += gaps[r] * gaps[r];
        }
        kernels->add_scaled(along, gaps, sketch->axes.basis[k * sketch->axes.count], points.count);
        sketch->unit[k] = kernels->largest_size(gaps, points.count) / INT16_MAX + FLT_MIN;
    }
    sketch->radius = sqrtf(kernels->largest_size(squares, points.count));
    md_free(squares);
    md_free(gaps);
    return along;
}

/* Returns each point's slot. */
static uint32_t *assign_slots(Sketch *sketch, const float *along) {
    uint64_t *keys = MD_NEW(uint64_t, sketch->count);
    uint32_t *slot_of = MD_NEW(uint32_t, sketch->count);

    for (size_t r = 0; r < sketch->count; r++)
        keys[r] = MD_MAX(rank_of_float(along[r]), 1) << 32 | r;
    for (size_t i = 0; i < sketch->sampled; i++)
        keys[i * sketch->count / sketch->sampled] &= UINT32_MAX;
    sort_keys(keys, sketch->count);
    for (uint32_t slot = 0; slot < sketch->count; slot++) {
        uint32_t r = sketch->point_in[slot] = (uint32_t)keys[slot];

        slot_of[r] = slot;
        sketch->first[slot] = along[r];
        sketch->offset[slot] = -along[r] * along[r];
    }
    md_free(keys);
    return slot_of;
}

/* Copy each point to its slot, and return [axes - 1][count] places along the other axes. */
static float *fill_slots(Sketch *sketch, Points points, const uint32_t *slot_of) {
    float *others = MD_NEW(float, (size_t)(sketch->axes.count - 1) * points.count);
    const float *unit = sketch->unit;
    float place[MOST_AXES];

    for (size_t r = 0; r < points.count; r++) {
        int16_t *restrict shorts = sketch->shorts + slot_of[r] * sketch->stride;

        md_check_interrupts();
        points_get(sketch->centred.value, points, r);

        const float *point = centre(sketch);

        for (size_t k = 0; k < points.width; k++)
            shorts[k] = (int16_t)nearest_whole(point[k] / unit[k]);
        locate(place, sketch);
        for (size_t a = 1; a < sketch->axes.count; a++)
            others[(a - 1) * points.count + slot_of[r]] = place[a];
    }
    return others;
}

static void pack_others(Sketch *sketch, float *others) {
    size_t count = sketch->count;
    size_t rows = sketch->axes.count - 1;
    float *exact = MD_NEW(float, count);
    float *moved = MD_NEW(float, count);
    float *restrict offset = sketch->offset;

    for (float *row = others; row < others + rows * count; row += count) {
        memcpy(exact, row, count * sizeof(float));
        matrix_round(row, 1, count);
        for (size_t slot = 0; slot < count; slot++) {
            offset[slot] -= row[slot] * row[slot];
            moved[slot] += (row[slot] - exact[slot]) * (row[slot] - exact[slot]);
        }
    }
    sketch->blur = sqrtf(kernels->largest_size(moved, count));
    sketch->largest_size = kernels->largest_size(others, rows * count);
    sketch->others = matrix_make(others, rows, count);
    md_free(others);
    md_free(exact);
    md_free(moved);
}

Sketch *sketch_create(Points points) {
    uint32_t count = points.count;
    uint32_t width = points.width;
    Sketch *sketch = MD_NEW(Sketch, 1);
    uint32_t stride = (width + SHORTS_BLOCK - 1) / SHORTS_BLOCK * SHORTS_BLOCK;
    uint32_t axes = MD_MIN(width, MOST_AXES);

    *sketch = (Sketch){.count = count,
                       .width = width,
                       .sampled = MD_MIN(count, SKETCH_SAMPLE),
                       .point_in = MD_NEW(uint32_t, count),
                       .axes = axes_find(points, axes),
                       .shorts = array_on_cache_line((size_t)count * stride * sizeof(int16_t)),
                       .unit = MD_NEW(float, stride),
                       .stride = stride,
                       .first = MD_NEW(float, packed_width(count)),
                       .offset = MD_NEW(float, packed_width(count)),
                       .closeness = MD_NEW(float, packed_width(count)),
                       .centred = sparse_row_of_all(stride),
                       .twice = sparse_row_of_all(axes)};

    pack_others(sketch, fill_slots(sketch, points, assign_slots(sketch, survey(sketch, points))));
    return sketch;
}

/* Find the closeness of some whole blocks of slots. */
static void compare(Sketch *sketch, size_t from, size_t to) {
    const SparseRow *twice = &sketch->twice;

    if (from >= to)
        return;
    kernels->sum_rows(sketch->closeness + from, sketch->offset + from, sketch->first + from,
                      to - from, twice->column, twice->value, 1);
    if (sketch->others.packed) /* as it is, unless the points are too large for floats */
        matrix_add_columns(sketch->closeness, &sketch->others, from, to,
                           &(SparseRow){twice->count - 1, twice->column, twice->value + 1});
}

/* The first slot beyond the sample that is at least this far along the first axis. */
static size_t slot_at(const Sketch *sketch, float along) {
    return sketch->sampled +
           count_below(sketch->first + sketch->sampled, sketch->count - sketch->sampled, along);
}

void sketch_aim(Sketch *sketch, const float *point) {
    SparseRow *twice = &sketch->twice;

    memcpy(sketch->centred.value, point, sketch->width * sizeof(float));
    centre(sketch);
    locate(twice->value, sketch);
    sketch->norm = sparse_row_squared_length(twice);
    sketch->from = sketch->to = packed_width(slot_at(sketch, twice->value[0]));
    for (uint32_t a = 0; a < twice->count; a++)
        twice->value[a] *= 2;
    compare(sketch, 0, packed_width(sketch->sampled));
}

uint32_t sketch_sample(uint32_t *index, float *estimate, const Sketch *sketch) {
    memcpy(index, sketch->point_in, sketch->sampled * sizeof(uint32_t));
    for (size_t slot = 0, end = sketch->sampled; slot < end; slot++)
        estimate[slot] = sketch->norm - sketch->closeness[slot];
    return sketch->sampled;
}

float sketch_reach(const Sketch *sketch, float distance) {
    uint32_t others = sketch->twice.count - 1;
    float size = sqrtf(sketch->norm) + sketch->radius;
    float reach = sqrtf(distance) + sketch->blur + ROUNDING * size;
    float largest_term =
        kernels->largest_size(sketch->twice.value + 1, others) * sketch->largest_size;

    return reach * reach + ROUNDING * size * size / 16 +
           PACKED_ERROR * (float)others * largest_term + FLT_MIN;
}

/* Compare the slots that are this near along the first axis, if that is still to do. */
static void widen(Sketch *sketch, float reach) {
    float along = sketch->twice.value[0] / 2;
    size_t from = slot_at(sketch, along - reach) / PACKED_BLOCK * PACKED_BLOCK;
    size_t to = packed_width(slot_at(sketch, along + reach));

    from = MD_MAX(from, packed_width(sketch->sampled));
    compare(sketch, from, sketch->from);
    compare(sketch, sketch->to, to);
    sketch->from = MD_MIN(sketch->from, from);
    sketch->to = MD_MAX(sketch->to, to);
}

static uint32_t list_slots(uint32_t *slots, float *scratch, const Sketch *sketch, size_t from,
                           size_t to, float limit) {
    to = MD_MIN(to, sketch->count);

    uint32_t count = from < to ? kernels->keep_above(slots, scratch, sketch->closeness + from,
                                                     (uint32_t)(to - from), sketch->norm - limit)
                               : 0;

    for (uint32_t i = 0; i < count; i++)
        slots[i] += (uint32_t)from;
    return count;
}

uint32_t sketch_measure(uint32_t *index, float *distance, Sketch *sketch, float limit) {
    float *closeness = sketch->closeness;
    const uint32_t *point_in = sketch->point_in;
    uint32_t count = list_slots(index, distance, sketch, 0, sketch->sampled, limit);

    widen(sketch, sqrtf(limit));
    count += list_slots(index + count, distance, sketch, sketch->from, sketch->to, limit);
    kernels->distances_to_rows(distance, sketch->centred.value, sketch->shorts, sketch->unit,
                               sketch->stride, index, count);
    for (uint32_t i = 0; i < count; i++) {
        closeness[index[i]] = -INFINITY;
        index[i] = point_in[index[i]];
    }
    return count;
}
