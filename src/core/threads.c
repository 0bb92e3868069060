#include "core/threads.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <string.h>

#include "core/job.h"

/* Tasks follow each other within microseconds, so a short spin saves most sleeps. */
#define SPINS 20000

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

void threads_stop(void) {
    team_stop();
    job_stop();
}
