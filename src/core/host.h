/*
 * What the core needs from the program around it: memory, errors, cancellation and progress.
 *
 * The host defines these functions at link time. md_raise and md_check_interrupts may unwind the
 * stack, so the core keeps nothing that needs releasing except memory, which belongs to an arena
 * of the host's, and threads (see threads.h). None may be called from a worker thread.
 */
#ifndef MDRIFT_CORE_HOST_H
#define MDRIFT_CORE_HOST_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum Fault {
    FAULT_OPTION,   /* an unknown or invalid option or argument */
    FAULT_DATA,     /* features or labels that cannot be used */
    FAULT_LIMIT,    /* past a stated limit */
    FAULT_CORRUPT,  /* a stored value that does not decode */
    FAULT_DIVERGED, /* the loss left the finite numbers */
    FAULT_METHOD,   /* the model's method cannot do this */
    FAULT_LIBRARY   /* OpenBLAS, XGBoost or the operating system failed */
} Fault;

/* Zeroed memory from the current arena. Never NULL, even for no bytes. */
void *md_alloc(size_t size);
void md_free(void *memory);

void *md_arena(void);

/* Make an arena current, and return the one that was. */
void *md_arena_enter(void *arena);

/* Raise FAULT_LIMIT if training may not use this many more bytes. */
void md_reserve(size_t size);

_Noreturn void md_raise(Fault fault, const char *hint, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

void md_check_interrupts(void);

/* Say how far a stage of training is, and check for interrupts. */
void md_progress(const char *stage, uint64_t done, uint64_t total);

#define MD_NEW(type, count) ((type *)md_alloc(sizeof(type) * (size_t)(count)))
#define MD_MIN(a, b) ((a) < (b) ? (a) : (b))
#define MD_MAX(a, b) ((a) > (b) ? (a) : (b))
#define MD_CLAMP(x, low, high) MD_MIN(MD_MAX(x, low), high)
#define MD_LENGTH(array) (sizeof(array) / sizeof((array)[0]))

/* The index of nothing. */
#define MD_NONE UINT32_MAX

#endif
