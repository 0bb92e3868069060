/*
 * A corpus made ready for training: classed, split, scaled, and in an order that does not depend
 * on how its rows arrived.
 */
#ifndef MDRIFT_CORE_DATASET_H
#define MDRIFT_CORE_DATASET_H

#include "core/model.h"

/* A distinct pair of a vector and a class. */
typedef struct Example {
    SparseRow row;        /* scaled; in training examples only */
    uint64_t fingerprint; /* of the vector */
    uint64_t identity;    /* of the vector and the class's name */
    uint64_t rows;        /* how many rows it stands for */
    uint32_t vector;      /* in the corpus */
    uint32_t class_index;
    uint32_t age; /* warm starts since its label arrived, or AGE_OLD */
    float weight; /* what the method makes of the above */
} Example;

typedef struct Dataset {
    const Corpus *corpus;
    const Classes *classes;
    Branches branches;
    uint32_t columns;

    /* Those to train on, by class; then those held out for calibration, by class. */
    Example *examples;
    uint32_t count;
    uint32_t training_count;
    uint64_t training_rows;
    uint64_t training_entries; /* nonzero values in the training examples */

    /* The rows to adapt to, scaled. They have no class until one is guessed. */
    Example *unlabelled;
    uint32_t unlabelled_count;

    Mapper mapper;
    RawRow raw;
    Sample sample;
} Dataset;

/* Also gives the model its classes, history and vocabulary. `start` may be NULL. */
Dataset *dataset_prepare(Model *model, const Corpus *corpus, const Model *start);

/* Scale the training examples, again if the vocabulary has changed. */
void dataset_encode(Dataset *dataset, const Vocabulary *vocabulary);

/* Make training examples of the held-out ones too. */
void dataset_hold_none_out(Dataset *dataset, const Vocabulary *vocabulary);

/* The example in the user's units, until the next call. */
const Sample *dataset_sample(Dataset *dataset, const Example *example);

/* Whether each of the corpus's vectors is held out. Also records them in the history. */
bool *holdout_choose(History *history, const Dataset *dataset, const History *start);

#endif
