/*
 * Threads for training. They block all signals and never call the host.
 *
 * A host that unwinds out of training must call threads_stop before it releases the arena, since
 * threads may still be using it. For the same reason a job's state never lives on the stack.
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

/* Start the one background job. It should call job_continue often. */
void job_start(void (*job)(void *state), void *state);

/* From the job: say how many steps are done, and learn whether to go on. */
bool job_continue(uint32_t done);

/* Wait for the job's end, reporting its progress meanwhile. */
void job_wait(const char *stage, uint32_t steps);

/* End the team and the job, if there are any, and wait until their threads are gone. */
void threads_stop(void);

#endif
