/* Resizing by area: each of `parts` equal parts takes its share of each of `cells` cells. */
#ifndef MDRIFT_CORE_RAW_COVER_H
#define MDRIFT_CORE_RAW_COVER_H

#include "core/host.h"

/* A part covers the cells from first to last, less a fraction of each of those two. */
typedef struct Cover {
    size_t first;
    size_t last;
    double before;
    double after;
} Cover;

static inline Cover cover_of(uint64_t part, uint64_t parts, uint64_t cells) {
    uint64_t start = part * cells;
    uint64_t end = start + cells;
    uint64_t last = (end - 1) / parts;

    return (Cover){start / parts, last, (double)(start % parts) / (double)parts,
                   (double)((last + 1) * parts - end) / (double)parts};
}

/* The sum of the values under a part. */
static inline double cover_sum(const double *values, Cover cover) {
    double sum = 0;

    for (size_t i = cover.first; i <= cover.last; i++)
        sum += values[i];
    return sum - cover.before * values[cover.first] - cover.after * values[cover.last];
}

#endif
