/* Learning the reductions and branches that a model's options ask for, from its training rows. */
#ifndef MDRIFT_CORE_REDUCE_REDUCE_H
#define MDRIFT_CORE_REDUCE_REDUCE_H

#include "core/dataset.h"

/* Changes the model's vocabulary, after which the dataset has to be encoded. */
void reduce_learn(Model *model, Dataset *dataset, const Vocabulary *start);

/* The rest is shared by the files that do that. */

/* Keep the best columns of each field. */
void select_columns(Model *model, Dataset *dataset);

typedef enum Fate { FATE_KEEP, FATE_UNCENTRE, FATE_IGNORE } Fate;

/* Give each column its fate. The reduction's fields follow. */
void columns_rebuild(Vocabulary *vocabulary, const Fate *fate);

/* Make room for this many more columns, then add each: a column of 0 and 1. */
void columns_reserve(Vocabulary *vocabulary, uint32_t more);
void columns_add(Vocabulary *vocabulary, uint64_t key, Span name);

#endif
