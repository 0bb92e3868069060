/*
 * Threads for training. They block all signals and never call the host.
 *
 * A host that unwinds out of training must call threads_stop before it releases the arena, since
 * threads may still be using it.
 */
#ifndef MDRIFT_CORE_THREADS_H
#define MDRIFT_CORE_THREADS_H

#include "core/host.h"

#define MAX_THREADS 64

/* Do part `part` of `parts` of some work. */
typedef void (*TeamTask)(void *state, uint32_t part, uint32_t parts);

/* Start a team of this many threads, counting the caller's. */
void team_start(uint32_t size);

/* Run the task on every member, and wait for all. With no team, the caller does all of it. */
void team_run(TeamTask task, void *state);
void team_stop(void);

/* Where part `part` of `parts` starts among `count` items. */
static inline size_t share_start(size_t count, uint32_t part, uint32_t parts) {
    return count * part / parts;
}

/* End the team and the job (job.h), if there are any, and wait until they are gone. */
void threads_stop(void);

#endif
