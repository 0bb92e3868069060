/* The child writes to a pipe: a STEP for each step, then RESULT or FAILURE, then any bytes. */
#include "core/job.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/prctl.h>
#endif

#include "core/arrays.h"

#define POLL_MILLISECONDS 20
#define READ_BYTES 65536

enum { STEP = '.', RESULT = '=', FAILURE = '!' };

static pid_t child;      /* 0 when there is none */
static int channel;      /* this process's end of the pipe */
static bool result_open; /* in the child */

static void send_bytes(const char *bytes, size_t size) {
    for (ssize_t sent; size > 0; bytes += sent, size -= (size_t)sent)
        if ((sent = write(channel, bytes, size)) < 0)
            _exit(1);
}

void job_step(void) {
    send_bytes(&(char){STEP}, 1);
}

void job_write(const void *bytes, size_t size) {
    send_bytes(&(char){RESULT}, !result_open);
    result_open = true;
    send_bytes(bytes, size);
}

void job_fail(const char *message) {
    send_bytes(&(char){FAILURE}, 1);
    send_bytes(message, strlen(message));
    _exit(1);
}

/* _exit, because the exit handlers are the parent's. */
static _Noreturn void serve(void (*job)(void *state), void *state, pid_t parent) {
#ifdef __linux__
    prctl(PR_SET_PDEATHSIG, SIGKILL);
#endif
    if (getppid() == parent)
        job(state);
    _exit(0);
}

static _Noreturn void refuse_start(int error) {
    md_raise(FAULT_LIBRARY, NULL, "could not start a process for training: %s", strerror(error));
}

static void start(void (*job)(void *state), void *state) {
    pid_t parent = getpid();
    sigset_t all;
    sigset_t previous;
    int ends[2];

    if (pipe(ends) != 0)
        refuse_start(errno);
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);

    pid_t forked = fork();
    int error = errno;

    channel = ends[forked == 0];
    close(ends[forked != 0]);
    if (forked == 0)
        serve(job, state, parent);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (forked < 0) {
        close(channel);
        refuse_start(error);
    }
    child = forked;
}

/* Returns the child's status. */
static int reap(void) {
    int status = 0;

    close(channel);
    while (waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    child = 0;
    return status;
}

void job_stop(void) {
    if (child == 0)
        return;
    kill(child, SIGKILL);
    reap();
}

/* The memory that a process has written to or inherited. 0 where the system does not say. */
static size_t private_bytes(pid_t process) {
    char path[32];
    size_t resident = 0;
    size_t shared = 0;

    snprintf(path, sizeof(path), "/proc/%d/statm", (int)process);

    FILE *file = fopen(path, "r");

    if (!file)
        return 0;
    if (fscanf(file, "%*u %zu %zu", &resident, &shared) != 2)
        resident = shared = 0;
    fclose(file);
    return (resident - shared) * (size_t)sysconf(_SC_PAGESIZE);
}

char *job_run(void (*job)(void *state), void *state, const char *stage, uint32_t steps) {
    size_t inherited = private_bytes(getpid());
    char *bytes = NULL;
    size_t capacity = 0;
    size_t size = 0;
    size_t done = 0;

    start(job, state);
    for (ssize_t got = -1; got != 0;) {
        size_t used = private_bytes(child);

        md_progress(stage, done, steps);
        md_reserve(used - MD_MIN(inherited, used));
        ARRAY_RESERVE(bytes, capacity, size + READ_BYTES + 1);
        if (poll(&(struct pollfd){.fd = channel, .events = POLLIN}, 1, POLL_MILLISECONDS) > 0 &&
            (got = read(channel, bytes + size, READ_BYTES)) > 0)
            size += (size_t)got;
        while (bytes[done] == STEP)
            done++;
    }

    int status = reap();

    if (WIFSIGNALED(status))
        md_raise(FAULT_LIBRARY, "If the system ran out of memory, train on fewer rows.",
                 "training the %s was ended by signal %d", stage, WTERMSIG(status));
    if (status != 0 || bytes[done] != RESULT)
        md_raise(FAULT_LIBRARY, NULL, "could not train the %s: %s", stage,
                 bytes[done] == FAILURE ? bytes + done + 1 : "no result");
    return bytes + done + 1;
}
