#include "core/adapt/terms.h"

typedef struct MixedSampler {
    Sampler base;
    Sampler *labelled;
    const Dataset *dataset;
    uint32_t count;
    Rng rng;
} MixedSampler;

static uint32_t next(Sampler *base, const Example **batch) {
    MixedSampler *sampler = (MixedSampler *)base;
    const Dataset *dataset = sampler->dataset;
    uint32_t size = sampler->labelled->next(sampler->labelled, batch);

    for (uint32_t i = 0; i < sampler->count; i++)
        batch[size++] = &dataset->unlabelled[rng_below(&sampler->rng, dataset->unlabelled_count)];
    return size;
}

Sampler *sampler_with_unlabelled(Sampler *labelled, const Dataset *dataset, uint32_t count,
                                 Rng rng) {
    MixedSampler *sampler = MD_NEW(MixedSampler, 1);

    *sampler = (MixedSampler){{next, labelled->steps_per_epoch}, labelled, dataset, count, rng};
    return &sampler->base;
}
