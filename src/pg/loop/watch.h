/* What a watch's trigger needs to know of its table, kept by each backend until that changes. */
#ifndef MDRIFT_PG_LOOP_WATCH_H
#define MDRIFT_PG_LOOP_WATCH_H

#include "commands/trigger.h"
#include "lib/ilist.h"

#include "pg/loop/scores_table.h"

typedef struct Watch {
    dlist_node node;
    MemoryContext context;
    bool valid;
    Oid trigger;
    Oid relation; /* the source, or a partition of it */
    const char *name;
    Settings settings;
    Oid owner; /* of the source and of the scores table */
    ScoresTable *table;

    /* In `relation`, whose numbers may differ from the source's. */
    AttrNumber id;
    AttrNumber label; /* 0 if there is none */
    int feature_count;
    AttrNumber *features;
    TupleDesc record; /* for a model of columns; else NULL */
    Reader *reader;
} Watch;

/* Good until the transaction ends. NULL, with the reason, if nothing can be written. */
Watch *watch_find(const TriggerData *trigger, const char **problem);

#endif
