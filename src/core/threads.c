#include "core/threads.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <time.h>

/* Tasks follow each other within microseconds, so a short spin saves most sleeps. */
#define SPINS 20000
#define POLL_NANOSECONDS 20000000L

typedef struct Member {
    pthread_t thread;
    sem_t wake;
} Member;

static struct {
    Member members[MAX_THREADS];
    uint32_t workers; /* threads besides the caller's */
    sem_t finished;
    TeamTask task; /* NULL tells the members to end */
    void *state;
} team;

static struct {
    pthread_t thread;
    bool started;
    sem_t finished;
    void (*run)(void *state);
    atomic_uint done;
    atomic_bool cancelled;
} background;

static void spawn(pthread_t *thread, void *(*run)(void *), void *argument) {
    sigset_t all;
    sigset_t previous;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);

    int status = pthread_create(thread, NULL, run, argument);

    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (status != 0)
        md_raise(FAULT_LIBRARY, "Lower the option \"threads\".", "could not start a thread: %s",
                 strerror(status));
}

static void await(sem_t *semaphore) {
    for (int spin = 0; spin < SPINS; spin++)
        if (sem_trywait(semaphore) == 0)
            return;
    while (sem_wait(semaphore) != 0)
        continue;
}

static void *serve_team(void *argument) {
    Member *member = argument;

    for (;;) {
        await(&member->wake);
        if (!team.task)
            return NULL;
        team.task(team.state, (uint32_t)(member - team.members) + 1, team.workers + 1);
        sem_post(&team.finished);
    }
}

void team_start(uint32_t size) {
    sem_init(&team.finished, 0, 0);
    while (team.workers + 1 < size) {
        Member *member = &team.members[team.workers];

        sem_init(&member->wake, 0, 0);
        spawn(&member->thread, serve_team, member);
        team.workers++;
    }
}

static void wake_team(TeamTask task, void *state) {
    team.task = task;
    team.state = state;
    for (uint32_t i = 0; i < team.workers; i++)
        sem_post(&team.members[i].wake);
}

void team_run(TeamTask task, void *state) {
    wake_team(task, state);
    task(state, 0, team.workers + 1);
    for (uint32_t i = 0; i < team.workers; i++)
        await(&team.finished);
}

void team_stop(void) {
    wake_team(NULL, NULL);
    for (uint32_t i = 0; i < team.workers; i++)
        pthread_join(team.members[i].thread, NULL);
    team.workers = 0;
}

static void *serve_job(void *state) {
    background.run(state);
    sem_post(&background.finished);
    return NULL;
}

void job_start(void (*job)(void *state), void *state) {
    background.run = job;
    background.done = 0;
    background.cancelled = false;
    sem_init(&background.finished, 0, 0);
    spawn(&background.thread, serve_job, state);
    background.started = true;
}

bool job_continue(uint32_t done) {
    background.done = done;
    return !background.cancelled;
}

static void job_stop(void) {
    if (!background.started)
        return;
    background.cancelled = true;
    pthread_join(background.thread, NULL);
    background.started = false;
}

void job_wait(const char *stage, uint32_t steps) {
    struct timespec deadline;

    do {
        md_progress(stage, background.done, steps);
        clock_gettime(CLOCK_REALTIME, &deadline);
        deadline.tv_nsec += POLL_NANOSECONDS;
        deadline.tv_sec += deadline.tv_nsec / 1000000000L;
        deadline.tv_nsec %= 1000000000L;
    } while (sem_timedwait(&background.finished, &deadline) != 0);
    job_stop();
}

void threads_stop(void) {
    team_stop();
    job_stop();
}
