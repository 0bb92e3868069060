/*
 * A search among points of many dimensions, such as embeddings.
 *
 * A point's sketch is its place along the axes of greatest spread, packed in a byte an axis. No two
 * points are nearer than their sketches, give or take the packing. So a pass over the sketches that
 * are near along the first axis rules out most points, and only the rest are measured.
 */
#ifndef MDRIFT_CORE_SKETCH_H
#define MDRIFT_CORE_SKETCH_H

#include "core/axes.h"

#define SKETCH_SAMPLE 512

typedef struct Sketch Sketch;

/* It keeps a copy of the points, to 16 bits of each dimension's range. */
Sketch *sketch_create(Points points);

/* Start a search around this point. */
void sketch_aim(Sketch *sketch, const float *point);

/*
 * List up to SKETCH_SAMPLE points, evenly spaced, and return how many. An estimate is the squared
 * distance to a point's sketch: roughly that to the point, and mostly less.
 */
uint32_t sketch_sample(uint32_t *index, float *estimate, const Sketch *sketch);

/* An estimate that no point within this squared distance reaches. */
float sketch_reach(const Sketch *sketch, float distance);

/*
 * List the points whose estimate is below the limit and that this search has not yet measured, with
 * their squared distances. Returns how many. The arrays need room for KEEP_SPARE more.
 */
uint32_t sketch_measure(uint32_t *index, float *distance, Sketch *sketch, float limit);

#endif
