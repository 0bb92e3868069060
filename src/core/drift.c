/*
 * How unlike the training rows a row is.
 *
 * The published methods take the distance to the nearest centroid. An encoder learns to ignore
 * whatever does not separate the known classes, though, which is often just what marks a new one.
 * So ours starts from the distance to the nearest reference rows, and adds how far the row lies
 * between two classes, there and in the embedding.
 */
#include <math.h>

#include "core/adapt/dream.h"
#include "core/adapt/novelty.h"

#define DRIFT_NEIGHBORS 3
#define BETWEEN_REFERENCES_WEIGHT 0.2f
#define BETWEEN_CENTROIDS_WEIGHT 0.3f

/* Keeps a ratio of two distances near 0 where both are. */
#define SMALL_DISTANCE 0.01f

/* The distances to the nearest class and to the nearest other one. */
typedef struct Rivals {
    uint32_t nearest_class;
    float nearest;
    float other;
} Rivals;

static Rivals rival_centroids(Scorer *scorer) {
    const float *distance = scorer_centroid_distances(scorer);
    Rivals rivals = {0, distance[0], INFINITY};

    for (uint32_t c = 1; c < class_count(&scorer->model->classes); c++)
        if (distance[c] < rivals.nearest)
            rivals = (Rivals){c, distance[c], rivals.nearest};
        else if (distance[c] < rivals.other)
            rivals.other = distance[c];
    return rivals;
}

static float least_of(const float *distances, uint32_t count) {
    Neighbor least = {0, FARTHEST};

    neighbors_nearest(&least, 1, distances, count);
    return least.distance;
}

static Rivals rival_references(Scorer *scorer, Neighbor nearest) {
    const References *references = &scorer->model->references;
    const float *distances = scorer_reference_distances(scorer);
    uint32_t own = references->class_index[nearest.reference];
    uint32_t first = scorer->index->class_start[own];
    uint32_t end = scorer->index->class_start[own + 1];

    return (Rivals){
        own, nearest.distance,
        fminf(least_of(distances, first), least_of(distances + end, references->count - end))};
}

/* From 0 at the nearest class to 1 halfway to another. */
static float betweenness(Rivals rivals) {
    return rivals.nearest / (rivals.other + SMALL_DISTANCE);
}

/* A mean steadies the distance; the cap keeps a copy of a family's only row from drifting. */
static float reference_distance(const Nearest *nearest) {
    uint32_t count = MD_MIN(nearest->count, DRIFT_NEIGHBORS);
    float sum = 0;

    for (uint32_t i = 0; i < count; i++)
        sum += nearest->neighbor[i].distance;
    return fminf(sum / (float)count, 2 * nearest->neighbor[0].distance);
}

Drift scorer_drift(Scorer *scorer) {
    if (scorer->model->options.method == METHOD_NOVELTY)
        return (Drift){novelty_drift(scorer), 0};
    if (scorer->model->options.method == METHOD_DREAM)
        return (Drift){dream_drift(scorer), rival_centroids(scorer).nearest_class};
    if (model_is_published(scorer->model)) {
        Rivals centroids = rival_centroids(scorer);

        return (Drift){centroids.nearest, centroids.nearest_class};
    }

    const Nearest *nearest = scorer_nearest(scorer);

    if (nearest->count == 0)
        return (Drift){FARTHEST, 0};

    Rivals references = rival_references(scorer, nearest->neighbor[0]);
    float drift =
        sqrtf(reference_distance(nearest)) + BETWEEN_REFERENCES_WEIGHT * betweenness(references);

    if (scorer->model->encoder.depth > 0)
        drift += BETWEEN_CENTROIDS_WEIGHT * betweenness(rival_centroids(scorer));
    return (Drift){drift, references.nearest_class};
}
