/* How unlike the training rows a row is. */
#include <math.h>

#include "core/scorer.h"

static Drift nearest_centroid(Scorer *scorer) {
    const float *distance = scorer_centroid_distances(scorer);
    uint32_t best = 0;

    for (uint32_t c = 1; c < class_count(&scorer->model->classes); c++)
        if (distance[c] < distance[best])
            best = c;
    return (Drift){distance[best], best};
}

static Drift nearest_references(Scorer *scorer) {
    const Nearest *nearest = scorer_nearest(scorer);

    if (nearest->count == 0)
        return (Drift){FARTHEST, 0};
    return (Drift){nearest->neighbor[0].distance,
                   scorer->model->references.class_index[nearest->neighbor[0].reference]};
}

Drift scorer_drift(Scorer *scorer) {
    if (model_is_published(scorer->model))
        return nearest_centroid(scorer);
    return nearest_references(scorer);
}
