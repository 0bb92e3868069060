/*
 * The one training loop. It embeds a batch, lets each loss term add its gradient, and updates every
 * stack. A method is a sampler, a list of terms and a schedule (recipe.c).
 */
#ifndef MDRIFT_CORE_TRAINER_H
#define MDRIFT_CORE_TRAINER_H

#include "core/sampler.h"
#include "core/tower.h"
#include "core/twins.h"

#define MAX_TOWERS 8

typedef struct Batch {
    uint32_t size;
    uint32_t width; /* of an embedding */
    const Example **example;
    const float *embedding; /* [size][width] */
    float *gradient;        /* [size][width] */
    const Twins *twins;     /* rows that the encoder saw as one */
    uint32_t unlabelled;    /* rows that follow the first `size`, which most terms ignore */
} Batch;

typedef struct LossTerm {
    /* Return the term's weighted loss, and add its gradient to the batch's. */
    double (*apply)(struct LossTerm *term, const Batch *batch);
    double weight;
    struct LossTerm *next;
} LossTerm;

typedef struct Schedule {
    uint64_t steps;
    double rate;
    double decay; /* the rate's factor every 10 epochs */
    bool anneal;  /* ease the rate in, then take it down to zero */
} Schedule;

typedef struct Trainer {
    const Dataset *dataset;
    uint32_t batch_size;
    uint32_t unlabelled; /* of its rows, the last so many */
    uint32_t threads;
    float input_dropout;
    Optimizer optimizer;
    Rng rng;

    LossTerm *terms;
    uint32_t tower_count;
    Stack *stacks[MAX_TOWERS];
    Tower *towers[MAX_TOWERS];
    Pass *encoder;

    /* The batch's inputs after dropout: dense where a matrix product is faster. */
    SparseRow *sparse;
    float *dense;

    /* The encoder sees the distinct rows; loss terms see these, with a row for each repeat. */
    Twins twins;
    float *embedding;
    float *gradient;
} Trainer;

Trainer *trainer_create(const Dataset *dataset, const Options *options, Stack *encoder,
                        Optimizer optimizer, Rng rng);

/* Train another stack too, and return a new pass through it for a loss term to drive. */
Pass *trainer_add_pass(Trainer *trainer, Stack *stack, float dropout);

/* A second pass through the encoder, for dense rows. It makes the first one dense too. */
Pass *trainer_add_encoder_pass(Trainer *trainer);

void trainer_add_term(Trainer *trainer, LossTerm *term);

/* One update. Returns the batch's loss before it. */
double trainer_step(Trainer *trainer, const Example **examples, uint32_t size, double rate);

/* Raises FAULT_DIVERGED if the loss stops being finite. */
void trainer_run(LossCurve *curve, Trainer *trainer, Sampler *sampler, Schedule schedule);

#endif
