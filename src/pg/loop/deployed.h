/* Scoring one statement's rows with a name's deployed version. */
#ifndef MDRIFT_PG_LOOP_DEPLOYED_H
#define MDRIFT_PG_LOOP_DEPLOYED_H

#include "pg/call.h"
#include "pg/loop/rows.h"

typedef struct Deployed {
    MemoryContext context;
    const char *name;
    Version version;     /* looked up for the first row; its number is 0 until then */
    const char *failure; /* why there is none */
} Deployed;

/* The caller has checked the right to use the model. */
Deployed *deployed_create(const char *name, MemoryContext context);

Features deployed_read(Deployed *deployed, Reader *reader, Datum value, bool is_null);

/* These two are for features that could be read. */
const Model *deployed_model(Deployed *deployed);
void deployed_add_scores(Columns *columns, Deployed *deployed, const Features *features);

#endif
