/*
 * Work that cannot be interrupted, run in a child process.
 *
 * One call of XGBoost can take minutes, and only a process can be ended in the middle of one. The
 * child's threads, memory and crashes are also its own. It blocks all signals and never calls the
 * host. It sees the caller's memory as it was at the start, and what it writes there is lost.
 */
#ifndef MDRIFT_CORE_JOB_H
#define MDRIFT_CORE_JOB_H

#include "core/host.h"

/*
 * Run the job, and return the bytes that it wrote. Meanwhile report its progress, and hold what it
 * allocates against the memory limit. A host that unwinds out of this must call job_stop.
 */
char *job_run(void (*job)(void *state), void *state, const char *stage, uint32_t steps);

/* From the job: count its steps, then either write a result in any number of pieces or fail. */
void job_step(void);
void job_write(const void *bytes, size_t size);
_Noreturn void job_fail(const char *message);

/* End the job, if there is one, and wait until its process is gone. */
void job_stop(void);

#endif
