/* A weighted geometric mean, kept as sums that can be merged. A zeroed one has seen no value. */
#ifndef MDRIFT_CORE_GEOMETRIC_MEAN_H
#define MDRIFT_CORE_GEOMETRIC_MEAN_H

#include <math.h>

#include "core/host.h"

typedef struct GeometricMean {
    double logs; /* minus infinity once a value was zero */
    double weight;
} GeometricMean;

static inline void geometric_mean_add(GeometricMean *mean, double value, double weight) {
    if (!(value >= 0 && weight >= 0 && isfinite(value) && weight <= 1e100))
        md_raise(FAULT_DATA, "Values are finite and not negative; weights are from 0 to 1e100.",
                 "cannot take a geometric mean of %g with the weight %g", value, weight);
    mean->logs += weight > 0 ? weight * log(value) : 0;
    mean->weight += weight;
}

/* NaN if nothing had a weight. */
static inline double geometric_mean_of(const GeometricMean *mean) {
    return exp(mean->logs / mean->weight);
}

#endif
