/* cmocka, and the host (core/host.h) that the C tests give the core. */
#ifndef MDRIFT_TEST_TESTING_H
#define MDRIFT_TEST_TESTING_H

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>

#include "core/host.h"

#include <cmocka.h>

typedef struct Host {
    jmp_buf *handler; /* where md_raise goes; with none, it fails the test */
    Fault fault;      /* the last that was raised */
    char message[1024];
    uint64_t checks;     /* calls of md_check_interrupts and md_progress so far */
    uint64_t cancel_at;  /* the call that raises FAULT_LIBRARY, "cancelled"; 0 for none */
    size_t largest_size; /* a larger request raises FAULT_LIMIT; 0 for no limit */
} Host;

extern Host host;

/* End any threads, free all memory and reset the host. Every TEST ends with it. */
int host_reset(void **state);

#define TEST(function) cmocka_unit_test_teardown(function, host_reset)

/* Free what was allocated since the mark was taken, for a test that loops over many cases. */
uint64_t host_mark(void);
void host_release(uint64_t mark);

/* Run the statements, and give whether they raised. Locals that they change must be volatile. */
#define RAISES(...)                                                                                \
    ({                                                                                             \
        jmp_buf *const outer_handler = host.handler;                                               \
        jmp_buf handler;                                                                           \
        volatile bool raised = true;                                                               \
                                                                                                   \
        if (setjmp(handler) == 0) {                                                                \
            host.handler = &handler;                                                               \
            __VA_ARGS__;                                                                           \
            raised = false;                                                                        \
        }                                                                                          \
        host.handler = outer_handler;                                                              \
        raised;                                                                                    \
    })

/* The statements must raise this fault, with a message that contains `text`. */
#define assert_raises(fault, text, ...)                                                            \
    check_raised(RAISES(__VA_ARGS__), fault, text, __FILE__, __LINE__)

/* |actual - expected| <= tolerance * max(1, |expected|). NaN is close to nothing. */
#define assert_close(actual, expected, tolerance)                                                  \
    check_close(actual, expected, tolerance, #actual, __FILE__, __LINE__)

void check_raised(bool raised, Fault fault, const char *text, const char *file, int line);
void check_close(double actual, double expected, double tolerance, const char *what,
                 const char *file, int line);

#endif
