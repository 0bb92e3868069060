/* Scoring one statement's rows with a name's deployed version, each distinct vector once. */
#ifndef MDRIFT_PG_LOOP_DEPLOYED_H
#define MDRIFT_PG_LOOP_DEPLOYED_H

#include "pg/call.h"
#include "pg/loop/rows.h"

typedef struct Deployed {
    MemoryContext context;
    const char *name;
    Version version;     /* looked up for the first row; its number is 0 until then */
    const char *failure; /* why there is none */

    /* The scores of the last vectors met, about 250 bytes each. */
    size_t most_vectors;
    MemoryContext memory;
    KeyMap vector_index;
    Columns *vectors;
    size_t vector_capacity;
} Deployed;

/* The caller has checked the right to use the model. */
Deployed *deployed_create(const char *name, size_t most_vectors, MemoryContext context);

Features deployed_read(Deployed *deployed, Reader *reader, Datum value, bool is_null);

/* These two are for features that could be read. The columns last until the next call. */
const Model *deployed_model(Deployed *deployed);
const Columns *deployed_scores(Deployed *deployed, const Features *features);

#endif
