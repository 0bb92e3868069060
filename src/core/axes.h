/* The directions in which a cloud of points spreads most, roughly but at exact right angles. */
#ifndef MDRIFT_CORE_AXES_H
#define MDRIFT_CORE_AXES_H

#include "core/host.h"

typedef struct Points {
    uint32_t count; /* at least 1 */
    uint32_t width;
    const float *columns; /* [width][count] */
    const float *scale;   /* [count] multiplies each point */
} Points;

static inline void points_get(float *restrict out, Points points, size_t index) {
    for (size_t k = 0; k < points.width; k++)
        out[k] = points.columns[k * points.count + index] * points.scale[index];
}

typedef struct Axes {
    uint32_t count;
    float *centre; /* [width] */
    float *basis;  /* [width][count]. An axis has length 1, or 0 where nothing is left to spread */
} Axes;

/* No more axes than the points have dimensions. */
Axes axes_find(Points points, uint32_t axis_count);

#endif
