/*
 * A forest laid out for scoring.
 *
 * Most trees lead a sparse row where they lead an empty one. So the logits start from those of an
 * empty row, and a tree is walked only if that path of it tests one of the row's columns.
 *
 * Many nodes ask the same question of a column. A row answers each question about its own columns
 * once, and all others keep the answer for an absent value. A step down a tree is then one
 * addition.
 */
#ifndef MDRIFT_CORE_WALKER_H
#define MDRIFT_CORE_WALKER_H

#include "core/forest.h"

typedef struct Walker Walker;

/* It holds a copy of the forest, which must have a tree. */
Walker *walker_create(const Forest *forest, uint32_t columns);

/* out[outputs] logits of a row. */
void walker_apply(float *out, Walker *walker, const SparseRow *row);

#endif
