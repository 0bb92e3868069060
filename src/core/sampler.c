#include "core/sampler.h"

typedef struct PairSampler {
    Sampler base;
    const Dataset *dataset;
    uint32_t pairs;
    double same_share;
    Rng rng;
    double *cumulative;    /* [training_count + 1] weights before each example */
    uint32_t *class_start; /* [classes + 1] */

    uint32_t *epoch; /* an example for every row */
    uint64_t position;
} PairSampler;

/* The example among [first, end) that covers this point of the cumulative weights. */
static const Example *example_at(const PairSampler *sampler, double point, uint32_t first,
                                 uint32_t end) {
    for (uint32_t count = end - first; count > 1; count -= count / 2)
        first += sampler->cumulative[first + count / 2] <= point ? count / 2 : 0;
    return &sampler->dataset->examples[first];
}

static const Example *draw_partner(PairSampler *sampler, const Example *row, bool same) {
    uint32_t count = sampler->dataset->training_count;
    uint32_t first = sampler->class_start[row->class_index];
    uint32_t end = sampler->class_start[row->class_index + 1];
    double before = sampler->cumulative[first];
    double within = sampler->cumulative[end] - before;
    double draw = rng_uniform(&sampler->rng);

    if (same)
        return class_is_unknown(sampler->dataset->classes, row->class_index)
                   ? row
                   : example_at(sampler, before + draw * within, first, end);
    draw *= sampler->cumulative[count] - within;
    return example_at(sampler, draw < before ? draw : draw + within, 0, count);
}

static uint32_t add_partners(PairSampler *sampler, const Example **batch, uint32_t pairs) {
    for (uint32_t i = 0; i < pairs; i++)
        batch[pairs + i] = draw_partner(sampler, batch[i], i < sampler->same_share * pairs);
    return 2 * pairs;
}

/* Shuffles as it goes: each draw is uniform among the rows that the epoch has left. */
static uint32_t next_of_epoch(Sampler *base, const Example **batch) {
    PairSampler *sampler = (PairSampler *)base;
    uint64_t rows = sampler->dataset->training_rows;
    uint32_t pairs = (uint32_t)MD_MIN(sampler->pairs, rows - sampler->position);

    for (uint32_t i = 0; i < pairs; i++, sampler->position++) {
        uint64_t chosen = sampler->position + rng_below(&sampler->rng, rows - sampler->position);
        uint32_t example = sampler->epoch[chosen];

        sampler->epoch[chosen] = sampler->epoch[sampler->position];
        sampler->epoch[sampler->position] = example;
        batch[i] = &sampler->dataset->examples[example];
    }
    if (sampler->position == rows)
        sampler->position = 0;
    return add_partners(sampler, batch, pairs);
}

static uint32_t next_by_weight(Sampler *base, const Example **batch) {
    PairSampler *sampler = (PairSampler *)base;
    uint32_t count = sampler->dataset->training_count;

    for (uint32_t i = 0; i < sampler->pairs; i++)
        batch[i] =
            example_at(sampler, rng_uniform(&sampler->rng) * sampler->cumulative[count], 0, count);
    return add_partners(sampler, batch, sampler->pairs);
}

static PairSampler *pair_sampler(const Dataset *dataset, uint32_t batch_size, double same_share,
                                 Rng rng, uint64_t epoch_rows) {
    PairSampler *sampler = MD_NEW(PairSampler, 1);

    *sampler = (PairSampler){.dataset = dataset,
                             .pairs = batch_size / 2,
                             .same_share = same_share,
                             .rng = rng,
                             .cumulative = MD_NEW(double, (size_t)dataset->training_count + 1),
                             .class_start = MD_NEW(uint32_t, class_count(dataset->classes) + 1)};
    sampler->base.steps_per_epoch = (epoch_rows + sampler->pairs - 1) / sampler->pairs;
    for (uint32_t i = 0; i < dataset->training_count; i++) {
        sampler->cumulative[i + 1] = sampler->cumulative[i] + dataset->examples[i].weight;
        sampler->class_start[dataset->examples[i].class_index + 1] = i + 1;
    }
    return sampler;
}

Sampler *sampler_of_epochs(const Dataset *dataset, uint32_t batch_size, double same_share,
                           Rng rng) {
    PairSampler *sampler =
        pair_sampler(dataset, batch_size, same_share, rng, dataset->training_rows);
    uint64_t at = 0;

    sampler->base.next = next_of_epoch;
    sampler->epoch = MD_NEW(uint32_t, dataset->training_rows);
    for (uint32_t i = 0; i < dataset->training_count; i++)
        for (uint64_t repeat = 0; repeat < dataset->examples[i].rows; repeat++)
            sampler->epoch[at++] = i;
    return &sampler->base;
}

Sampler *sampler_by_weight(const Dataset *dataset, uint32_t batch_size, double same_share,
                           Rng rng) {
    PairSampler *sampler =
        pair_sampler(dataset, batch_size, same_share, rng, dataset->training_count);

    sampler->base.next = next_by_weight;
    return &sampler->base;
}
