/* Work in a child process: its result, its failures, and that nothing of it is left. */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/job.h"
#include "support/testing.h"

#define LONG_RESULT 300000

static void assert_no_child(void) {
    assert_int_equal(waitpid(-1, NULL, WNOHANG), -1);
    assert_int_equal(errno, ECHILD);
}

/* The result starts with the byte that counts a step, and is longer than a pipe. */
static void write_dots(void *dots) {
    job_step();
    job_step();
    job_write(dots, 10);
    job_write(dots, LONG_RESULT - 10);
}

static void the_result_arrives_whole(void **state) {
    char *dots = memset(md_alloc(LONG_RESULT), '.', LONG_RESULT);

    assert_memory_equal(job_run(write_dots, dots, "dots", 2), dots, LONG_RESULT);
    assert_no_child();
}

static void give_up(void *state) {
    job_step();
    job_fail("no luck");
}

static void die_halfway(void *state) {
    job_write("half", 4);
    raise(SIGKILL);
}

static void failures_are_errors(void **state) {
    assert_raises(FAULT_LIBRARY, "the trees: no luck", job_run(give_up, NULL, "trees", 1));
    assert_raises(FAULT_LIBRARY, "signal 9", job_run(die_halfway, NULL, "trees", 1));
    assert_no_child();
}

static void hold_memory(void *size) {
    static char *volatile held;

    held = malloc(*(size_t *)size);
    for (size_t at = 0; held && at < *(size_t *)size; at += 1024)
        held[at] = 1;
    sleep(60);
}

static void a_cancelled_job_is_gone(void **state) {
    host.cancel_at = 3;
    assert_raises(FAULT_LIBRARY, "cancelled", job_run(hold_memory, &(size_t){1}, "trees", 1));
    assert_no_child();
}

static void its_memory_counts_toward_the_limit(void **state) {
    if (access("/proc/self/statm", R_OK) != 0)
        skip();
    host.largest_size = 10000000;
    assert_raises(FAULT_LIMIT, "limit", job_run(hold_memory, &(size_t){20000000}, "trees", 1));
    assert_no_child();
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(the_result_arrives_whole),
        TEST(failures_are_errors),
        TEST(a_cancelled_job_is_gone),
        TEST(its_memory_counts_toward_the_limit),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
