/*
 * The unlabelled rows that a model adapts to: of the vectors that have no label, the `adapt_rows`
 * with the lowest hashes. That is a fair sample whatever the order of arrival, and most other rows
 * need never be stored.
 */
#ifndef MDRIFT_CORE_ADAPT_POOL_H
#define MDRIFT_CORE_ADAPT_POOL_H

#include "core/dataset.h"

typedef enum Adaptation {
    ADAPT_NONE,
    ADAPT_SELF_TRAINING,
    ADAPT_CONTRASTIVE,
    ADAPT_CYCLE,
    ADAPT_ADVERSARIAL
} Adaptation;

/* What the option `adapt` names. Raises if that is nothing known. */
Adaptation adaptation_of(const Options *options);

typedef struct Pool Pool;

/* NULL unless the corpus's options ask to adapt. */
Pool *pool_create(Corpus *corpus);

/* Add a normalised row to the corpus without a label, if it may be among those chosen. */
void pool_offer(Pool *pool, const RawRow *row);

/* List the dataset's unlabelled examples, and mark the vectors that were passed over as unused. */
void pool_choose(Dataset *dataset, bool *unused);

void pool_encode(Dataset *dataset, const Vocabulary *vocabulary);

#endif
