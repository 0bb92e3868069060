/*
 * What a model does to a scaled row before anything reads it: TF-IDF's normalisation, and the
 * projection on non-negative components. Each field is reduced on its own.
 *
 * Components have the last columns of the vocabulary, and no Sample ever holds those. So rows are
 * stored, edited and explained in the user's own features whatever the reduction.
 */
#ifndef MDRIFT_CORE_REDUCE_REDUCTION_H
#define MDRIFT_CORE_REDUCE_REDUCTION_H

#include "core/keymap.h"
#include "core/reduce/fields.h"

#define MAX_COMPONENTS 256

/* A zeroed Reduction changes nothing. */
typedef struct Reduction {
    Fields fields;

    /* Features that selection left out. Unlike names never seen, they are no sign of drift. */
    uint32_t ignored_count;
    uint64_t *ignored;
    KeyMap ignored_index;

    float *length; /* [fields] that each is brought to, or NULL */

    uint32_t components; /* of each field */
    float *basis;        /* [columns before the components][components] */
    float *overlap;      /* [fields][components][components] dot products of the components */
} Reduction;

static inline uint32_t first_component(const Reduction *reduction) {
    return reduction->fields.columns - reduction->fields.count * reduction->components;
}

static inline bool is_component(const Reduction *reduction, uint32_t column) {
    return column >= first_component(reduction) && column < reduction->fields.columns;
}

static inline bool reduction_rescales(const Reduction *reduction) {
    return reduction->length || reduction->components > 0;
}

static inline bool reduction_ignores(const Reduction *reduction, uint64_t key) {
    return keymap_find(&reduction->ignored_index, key) != MD_NONE;
}

/* In place. The row needs room for every column. */
void reduction_apply(SparseRow *row, const Reduction *reduction);

void reduction_codec(Codec *codec, Reduction *reduction, uint32_t columns);

#endif
