/* Growing, sorting and searching plain arrays. */
#ifndef MDRIFT_CORE_ARRAYS_H
#define MDRIFT_CORE_ARRAYS_H

#include <string.h>

#include "core/host.h"

void *array_copy(const void *source, size_t size);
float *array_of_ones(size_t count);

/* Zeroed memory that starts on a cache line, and cannot be freed before its arena. */
void *array_on_cache_line(size_t size);

/* [columns][rows] from [rows][columns]. */
float *array_transposed(const float *values, size_t rows, size_t columns);

/* Move an array of *capacity elements to one with room for at least `needed`. */
void *array_grow(void *array, size_t element_size, size_t *capacity, size_t needed);

#define ARRAY_RESERVE(array, capacity, needed)                                                     \
    do {                                                                                           \
        if ((size_t)(needed) > (capacity))                                                         \
            (array) = array_grow((array), sizeof(*(array)), &(capacity), (needed));                \
    } while (0)

/* An index to be put in order by two keys. */
typedef struct Ranked {
    uint64_t major;
    uint64_t minor;
    uint32_t index;
} Ranked;

/* A key that orders as the number does. */
static inline uint64_t rank_of_float(float value) {
    uint32_t bits;

    memcpy(&bits, &value, sizeof(bits));
    return bits >> 31 ? ~bits : bits | 1U << 31;
}

/* Ascending by major, then minor, then index. A long sort checks for interrupts. */
void sort_ranked(Ranked *items, size_t count);
void sort_floats(float *values, size_t count);
void sort_keys(uint64_t *keys, size_t count);

/* Sorts the values, of which there must be at least one. */
float median_of(float *values, size_t count);

/* How many of the ascending values are below `value`. */
size_t count_below(const float *sorted, size_t count, float value);

/* The first largest of at least one value. */
uint32_t index_of_largest(const float *values, uint32_t count);

#endif
