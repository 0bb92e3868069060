/* The repeats within a batch. Where no dropout tells them apart, a network need see only one. */
#ifndef MDRIFT_CORE_TWINS_H
#define MDRIFT_CORE_TWINS_H

#include "core/dataset.h"

typedef struct Twins {
    uint32_t count;           /* of distinct examples */
    const Example **distinct; /* [count] */
    uint32_t *first;          /* [count] the batch's first row of each */
    uint32_t *repeats;        /* [count] */
    uint32_t *place;          /* [batch] each row's distinct example */
    KeyMap index;
} Twins;

Twins twins_make(uint32_t most);

/* Unless `merge` is set, every row counts as distinct. */
void twins_find(Twins *twins, const Example **examples, uint32_t size, bool merge);

/* out[to[i]][width] += rows[i][width], for i < count. */
void rows_add_to(float *out, const uint32_t *to, const float *rows, uint32_t count, size_t width);

/* out[i][width] = rows[from[i]][width], for i < count. */
void rows_copy_from(float *out, const uint32_t *from, const float *rows, uint32_t count,
                    size_t width);

#endif
