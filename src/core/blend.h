/*
 * The logits of a model of families only: a weighted sum of what its trees, its head and each
 * family's nearest reference row say. They err on different rows, and each alone is overconfident.
 */
#ifndef MDRIFT_CORE_BLEND_H
#define MDRIFT_CORE_BLEND_H

#include "core/dataset.h"
#include "core/scorer.h"

/* out[classes] */
void blend_logits(float *out, Scorer *scorer);

/* Fit the weights to the held-out rows. The model needs its reference rows. */
void blend_learn(Model *model, Dataset *dataset);

#endif
