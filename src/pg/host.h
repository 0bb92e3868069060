/* PostgreSQL as the core's host (core/host.h). An arena is a memory context. */
#ifndef MDRIFT_PG_HOST_H
#define MDRIFT_PG_HOST_H

#include "core/model.h"

/* mdrift.max_training_memory, in kB. */
extern int max_training_memory;

/* A context in which the core's allocations, with those in a parent like it, obey that limit. */
MemoryContext training_context_create(MemoryContext parent);

/* model_fit, with progress in pg_stat_activity and no thread left behind, however it ends. */
Model *fit_guarded(const Corpus *corpus, const Model *start);

/* The core's names are UTF-8, whatever the database's encoding. */
Span span_from_server(const char *bytes, size_t length);
char *name_to_server(const char *name);
Datum name_to_text(const char *name);

#endif
