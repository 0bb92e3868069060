/*
 * The first two principal components of the reference rows: of their embeddings, or without an
 * encoder, of their scaled features. Power iteration needs no library and keeps rows sparse.
 */
#include "core/explain/projection.h"

#include <math.h>

#include "core/arrays.h"
#include "core/explain/edits.h"

#define MOST_POINTS 2048
#define MOST_ITERATIONS 200
#define TOLERANCE 1e-10

typedef struct Projection {
    double *axis[PROJECTION_AXES]; /* [width], of length 1, or 0 where nothing is left to spread */
    double origin[PROJECTION_AXES];
} Projection;

typedef struct Cloud {
    uint32_t width;
    uint32_t count;
    SparseRow *points;
    uint32_t first_class_count; /* these come first */
    double *along;              /* [count] working space */
} Cloud;

static const SparseRow *point_of(Scorer *scorer, const RawRow *row) {
    scorer_load(scorer, row);
    if (scorer->model->encoder.depth == 0)
        return scorer_scaled(scorer);
    scorer_embedding(scorer);
    return &scorer->embedding;
}

static Cloud cloud_of_references(Scorer *scorer) {
    const Model *model = scorer->model;
    const References *references = &model->references;
    Cloud cloud = {model->encoder.depth > 0 ? embedding_width(model) : model->vocabulary.count,
                   MD_MIN(references->count, MOST_POINTS)};
    RawRow row = {0};

    cloud.points = MD_NEW(SparseRow, cloud.count);
    cloud.along = MD_NEW(double, cloud.count);
    for (uint32_t i = 0; i < cloud.count; i++) {
        uint32_t r = (uint32_t)((uint64_t)i * references->count / cloud.count);

        md_check_interrupts();
        raw_row_of_reference(&row, model, r);

        const SparseRow *point = point_of(scorer, &row);

        cloud.points[i] = sparse_row_make(point->count);
        sparse_row_assign(&cloud.points[i], point);
        cloud.first_class_count += references->class_index[r] == references->class_index[0];
    }
    return cloud;
}

static double along_axis(const double *axis, const SparseRow *point) {
    double sum = 0;

    for (uint32_t i = 0; i < point->count; i++)
        sum += axis[point->column[i]] * point->value[i];
    return sum;
}

static double inner(const double *a, const double *b, uint32_t width) {
    double sum = 0;

    for (uint32_t k = 0; k < width; k++)
        sum += a[k] * b[k];
    return sum;
}

/* Put each point's coordinate in `along`, counted from their mean, which is returned. */
static double place_points(Cloud *cloud, const double *axis) {
    double mean = 0;

    for (uint32_t i = 0; i < cloud->count; i++)
        mean += (cloud->along[i] = along_axis(axis, &cloud->points[i])) / cloud->count;
    for (uint32_t i = 0; i < cloud->count; i++)
        cloud->along[i] -= mean;
    return mean;
}

/* Multiply the axis by the covariance, square it to `earlier`, and return how far it turned. */
static double iterate(double *axis, double *next, Cloud *cloud, const double *earlier) {
    uint32_t width = cloud->width;

    md_check_interrupts();
    place_points(cloud, axis);
    memset(next, 0, width * sizeof(double));
    for (uint32_t i = 0; i < cloud->count; i++)
        for (uint32_t j = 0; j < cloud->points[i].count; j++)
            next[cloud->points[i].column[j]] += cloud->along[i] * cloud->points[i].value[j];

    double whole = sqrt(inner(next, next, width));
    double overlap = earlier ? inner(next, earlier, width) : 0;

    for (uint32_t k = 0; earlier && k < width; k++)
        next[k] -= overlap * earlier[k];

    double length = sqrt(inner(next, next, width));
    double scale = length > TOLERANCE * whole ? 1 / length : 0;
    double cosine = scale * inner(next, axis, width);

    for (uint32_t k = 0; k < width; k++)
        axis[k] = scale * next[k];
    return scale > 0 ? fabs(1 - cosine) : 0;
}

static void find_axis(Projection *projection, int a, Cloud *cloud) {
    double *axis = projection->axis[a];
    double *next = MD_NEW(double, cloud->width);
    Rng rng = rng_stream(0, a);

    for (uint32_t k = 0; k < cloud->width; k++)
        axis[k] = rng_uniform(&rng) - 0.5;
    for (int i = 0; i < MOST_ITERATIONS; i++)
        if (iterate(axis, next, cloud, a > 0 ? projection->axis[0] : NULL) < TOLERANCE)
            break;
}

/* Iteration finds the plane long before it tells two axes of like spread apart: turn them in it. */
static void turn_axes(Projection *projection, Cloud *cloud) {
    double *first = projection->axis[0];
    double *second = projection->axis[1];

    place_points(cloud, first);

    const double *x = array_copy(cloud->along, cloud->count * sizeof(double));
    const double *y = cloud->along;

    place_points(cloud, second);

    double angle = atan2(2 * inner(x, y, cloud->count),
                         inner(x, x, cloud->count) - inner(y, y, cloud->count)) /
                   2;

    for (uint32_t k = 0; k < cloud->width; k++) {
        double turned = cos(angle) * first[k] + sin(angle) * second[k];

        second[k] = cos(angle) * second[k] - sin(angle) * first[k];
        first[k] = turned;
    }
}

/* The first class lies to the left and below, so that a warm start seldom mirrors a plot. */
static void orient_axis(Projection *projection, int a, Cloud *cloud) {
    double *axis = projection->axis[a];
    double first_class = 0;

    place_points(cloud, axis);
    for (uint32_t i = 0; i < cloud->first_class_count; i++)
        first_class += cloud->along[i];
    for (uint32_t k = 0; first_class > 0 && k < cloud->width; k++)
        axis[k] = -axis[k];
    projection->origin[a] = place_points(cloud, axis);
}

static Projection *projection_learn(Scorer *scorer) {
    Cloud cloud = cloud_of_references(scorer);
    Projection found;

    for (int a = 0; a < PROJECTION_AXES; a++) {
        found.axis[a] = MD_NEW(double, cloud.width);
        find_axis(&found, a, &cloud);
    }
    turn_axes(&found, &cloud);
    for (int a = 0; a < PROJECTION_AXES; a++)
        orient_axis(&found, a, &cloud);

    void *previous = scorer_begin_part(scorer);
    Projection *kept = array_copy(&found, sizeof(found));

    for (int a = 0; a < PROJECTION_AXES; a++)
        kept->axis[a] = array_copy(found.axis[a], cloud.width * sizeof(double));
    scorer_end_part(scorer, previous);
    return kept;
}

void project(float *out, Scorer *scorer, const RawRow *row) {
    if (!scorer->projection)
        scorer->projection = projection_learn(scorer);

    const SparseRow *point = point_of(scorer, row);

    for (int a = 0; a < PROJECTION_AXES; a++)
        out[a] =
            (float)(along_axis(scorer->projection->axis[a], point) - scorer->projection->origin[a]);
}
