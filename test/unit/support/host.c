/* Every block is a malloc of its exact size, so that the sanitizers see each overrun. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/threads.h"
#include "support/testing.h"

Host host;

/* The live blocks in their order of allocation. A freed one is NULL. */
static void **blocks;
static size_t block_count, block_capacity;

static void *current_arena;

void md_reserve(size_t size) {
    if (host.largest_size > 0 && size > host.largest_size)
        md_raise(FAULT_LIMIT, NULL, "a request for %zu bytes is past the limit", size);
}

void *md_alloc(size_t size) {
    md_reserve(size);
    if (block_count == block_capacity) {
        block_capacity = 2 * block_capacity + 1024;

        void **grown = realloc((void *)blocks, block_capacity * sizeof(*blocks));

        if (!grown)
            abort();
        blocks = grown;
    }
    return blocks[block_count++] = calloc(1, MD_MAX(size, 1));
}

/* Like pfree, this refuses NULL and anything else that is not a live block. */
void md_free(void *memory) {
    for (size_t i = block_count; memory && i-- > 0;)
        if (blocks[i] == memory) {
            free(memory);
            blocks[i] = NULL;
            return;
        }
    fail_msg("md_free of %p, which md_alloc did not give", memory);
}

uint64_t host_mark(void) {
    return block_count;
}

void host_release(uint64_t mark) {
    threads_stop();
    while (block_count > mark)
        free(blocks[--block_count]);
}

int host_reset(void **state) {
    host_release(0);
    host = (Host){0};
    return 0;
}

void *md_arena(void) {
    return current_arena;
}

void *md_arena_enter(void *arena) {
    void *previous = current_arena;

    current_arena = arena;
    return previous;
}

void md_raise(Fault fault, const char *hint, const char *format, ...) {
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(host.message, sizeof(host.message), format, arguments);
    va_end(arguments);
    host.fault = fault;
    threads_stop();
    if (host.handler)
        longjmp(*host.handler, 1);
    fail_msg("raised: %s", host.message);
    abort();
}

void md_check_interrupts(void) {
    if (++host.checks == host.cancel_at)
        md_raise(FAULT_LIBRARY, NULL, "cancelled");
}

void md_progress(const char *stage, uint64_t done, uint64_t total) {
    assert_true(done <= total);
    md_check_interrupts();
}

void check_raised(bool raised, Fault fault, const char *text, const char *file, int line) {
    if (raised && host.fault == fault && strstr(host.message, text))
        return;
    print_error("expected fault %d with \"%s\", got %d: %s\n", fault, text,
                raised ? (int)host.fault : -1, raised ? host.message : "no error");
    _fail(file, line);
}

void check_close(double actual, double expected, double tolerance, const char *what,
                 const char *file, int line) {
    if (fabs(actual - expected) <= tolerance * fmax(1, fabs(expected)))
        return;
    print_error("%s is %.9g, not %.9g\n", what, actual, expected);
    _fail(file, line);
}
