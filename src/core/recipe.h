/* What each method trains. */
#ifndef MDRIFT_CORE_RECIPE_H
#define MDRIFT_CORE_RECIPE_H

#include "core/boost.h"
#include "core/trainer.h"

/* Set the weight of every example. */
void recipe_weigh(Dataset *dataset, const Options *options);

/* The epochs that a method keeps for after calibration, to spend on all rows. Often none. */
typedef struct Finish {
    uint64_t epochs;
    double rate;
} Finish;

/* Train the model's stacks, from those of `start` where their shapes agree. */
Finish recipe_train_network(Model *model, const Dataset *dataset, const Model *start);
void recipe_finish_network(Model *model, const Dataset *dataset, Finish finish);

typedef struct Training {
    Trainer *trainer;
    Sampler *sampler;
    Schedule schedule;
} Training;

/* All of that but the run. Batches get room for this many unlabelled rows. */
Training recipe_prepare_network(Model *model, const Dataset *dataset, const Model *start,
                                uint32_t unlabelled);

/* Train the model's forests. `start` may be the same version before it adapted. */
void recipe_train_trees(Model *model, Dataset *dataset, const Model *start);

/* The part of that which grows the verdict's trees, given a problem that has no rows yet. */
void recipe_train_verdict(Model *model, const Dataset *dataset, const Model *start,
                          BoostProblem *problem);

/* Independent random streams of one seed. Each warm start has its own set. */
typedef enum Stream {
    STREAM_WEIGHTS,
    STREAM_SAMPLER,
    STREAM_DROPOUT,
    STREAM_TREES,
    STREAM_TREE_ROWS,
    STREAM_REDUCTION,
    STREAM_ADAPTATION,
    STREAM_REPLAY
} Stream;

static inline Rng model_stream(const Model *model, Stream stream) {
    return rng_stream(model->options.seed, (uint64_t)model->history.generation << 8 | stream);
}

#endif
