/* Choosing the rows of each batch. */
#ifndef MDRIFT_CORE_SAMPLER_H
#define MDRIFT_CORE_SAMPLER_H

#include "core/dataset.h"

typedef struct Sampler {
    /* Fill the next batch, and return its size: at most the batch size it was made for. */
    uint32_t (*next)(struct Sampler *sampler, const Example **batch);
    uint64_t steps_per_epoch;
} Sampler;

/*
 * In the batches of both samplers, row i + size / 2 is the partner of row i. Partners are drawn by
 * weight, `same_share` of them from their row's class and the rest from the other classes.
 */

/* An epoch is every training row once, repeats included, in a new order each time. */
Sampler *sampler_of_epochs(const Dataset *dataset, uint32_t batch_size, double same_share, Rng rng);

/* Rows are drawn by weight. An epoch draws as many as there are distinct examples. */
Sampler *sampler_by_weight(const Dataset *dataset, uint32_t batch_size, double same_share, Rng rng);

#endif
