/*
 * A stack under training: its passes, and the update of its weights from them.
 *
 * No whole gradient is ever stored. Each thread computes a tile of one and hands it to the
 * optimiser while it is still in the cache.
 */
#ifndef MDRIFT_CORE_TOWER_H
#define MDRIFT_CORE_TOWER_H

#include "core/optimizer.h"
#include "core/pass.h"
#include "core/reduce/branches.h"

typedef struct Tower Tower;

Tower *tower_create(Stack *stack, const Optimizer *optimizer, uint32_t threads);

/* Keep each input of the first layer to its own branch, from now on. */
void tower_confine(Tower *tower, const Branches *branches);

/* Of a tower's passes, either the only one takes sparse rows, or none does. */
Pass *tower_add_pass(Tower *tower, uint32_t most_rows, float dropout, uint64_t seed);

/* Step along the summed gradients of the passes that ran backward since the last update. */
void tower_update(Tower *tower);

#endif
