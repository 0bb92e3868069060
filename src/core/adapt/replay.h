/*
 * Generative replay. A model's reference rows are generated ones, and a warm start trains on them
 * beside the labelled rows. Each training generates rows for the labels that are new to it and
 * carries the earlier ones over, so no generator ever learns from another's rows, or is stored.
 */
#ifndef MDRIFT_CORE_ADAPT_REPLAY_H
#define MDRIFT_CORE_ADAPT_REPLAY_H

#include "core/dataset.h"

/* Add the generated rows of `start` to an empty corpus, if both have the option `replay`. */
void replay_seed(Corpus *corpus, const Model *start);

/* Replace the reference rows of a trained model by generated ones. `start` may be NULL. */
void replay_generate(Model *model, Dataset *dataset, const Model *start);

#endif
