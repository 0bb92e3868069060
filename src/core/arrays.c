#include "core/arrays.h"

#include <stdlib.h>
#include <string.h>

#include "core/rng.h"

#define INSERTION_SORT_UP_TO 12
#define INTERRUPTIBLE_FROM 65536

#define THREE_WAY(a, b) (((a) > (b)) - ((a) < (b)))

void *array_copy(const void *source, size_t size) {
    void *copy = md_alloc(size);

    if (size > 0)
        memcpy(copy, source, size);
    return copy;
}

float *array_of_ones(size_t count) {
    float *ones = MD_NEW(float, count);

    for (size_t i = 0; i < count; i++)
        ones[i] = 1;
    return ones;
}

void *array_on_cache_line(size_t size) {
    enum { LINE = 64 };
    char *bytes = md_alloc(size + LINE);

    return bytes + -(uintptr_t)bytes % LINE;
}

float *array_transposed(const float *values, size_t rows, size_t columns) {
    enum { TILE = 16 };
    float *out = MD_NEW(float, rows *columns);

    for (size_t top = 0; top < rows; top += TILE)
        for (size_t column = 0; column < columns; column++)
            for (size_t row = top; row < MD_MIN(top + TILE, rows); row++)
                out[column * rows + row] = values[row * columns + column];
    return out;
}

void *array_grow(void *array, size_t element_size, size_t *capacity, size_t needed) {
    size_t larger = MD_MAX(MD_MAX(needed, 2 * *capacity), 16);
    void *moved = md_alloc(larger * element_size);

    if (array) {
        memcpy(moved, array, *capacity * element_size);
        md_free(array);
    }
    *capacity = larger;
    return moved;
}

static inline bool precedes(const Ranked *a, const Ranked *b) {
    if (a->major != b->major)
        return a->major < b->major;
    return a->minor != b->minor ? a->minor < b->minor : a->index < b->index;
}

static void insertion_sort(Ranked *items, size_t count) {
    for (size_t i = 1; i < count; i++) {
        Ranked item = items[i];
        size_t at = i;

        for (; at > 0 && precedes(&item, &items[at - 1]); at--)
            items[at] = items[at - 1];
        items[at] = item;
    }
}

/* Hoare's partition. Returns the size of the lower part; a pivot before the last empties neither.
 */
static size_t partition(Ranked *items, size_t count, Ranked pivot) {
    for (size_t low = 0, high = count - 1;; low++, high--) {
        while (precedes(&items[low], &pivot))
            low++;
        while (precedes(&pivot, &items[high]))
            high--;
        if (low >= high)
            return high + 1;

        Ranked item = items[low];

        items[low] = items[high];
        items[high] = item;
    }
}

/* Not qsort, which takes seconds over millions of rows and cannot be cancelled. */
void sort_ranked(Ranked *items, size_t count) {
    while (count > INSERTION_SORT_UP_TO) {
        if (count >= INTERRUPTIBLE_FROM)
            md_check_interrupts();

        size_t lower = partition(items, count, items[rng_below(&(Rng){count}, count - 1)]);

        /* Recursion into the smaller part keeps the stack shallow. */
        if (lower < count - lower) {
            sort_ranked(items, lower);
            items += lower;
            count -= lower;
        } else {
            sort_ranked(items + lower, count - lower);
            count = lower;
        }
    }
    insertion_sort(items, count);
}

static int compare_floats(const void *a, const void *b) {
    return THREE_WAY(*(const float *)a, *(const float *)b);
}

void sort_floats(float *values, size_t count) {
    if (count > 1)
        qsort(values, count, sizeof(float), compare_floats);
}

static int compare_keys(const void *a, const void *b) {
    return THREE_WAY(*(const uint64_t *)a, *(const uint64_t *)b);
}

void sort_keys(uint64_t *keys, size_t count) {
    if (count > 1)
        qsort(keys, count, sizeof(uint64_t), compare_keys);
}

float median_of(float *values, size_t count) {
    sort_floats(values, count);
    return values[(count - 1) / 2] / 2 + values[count / 2] / 2;
}

size_t count_below(const float *sorted, size_t count, float value) {
    size_t low = 0;

    while (count > 0) {
        size_t half = count / 2;

        if (sorted[low + half] < value) {
            low += half + 1;
            count -= half + 1;
        } else
            count = half;
    }
    return low;
}

uint32_t index_of_largest(const float *values, uint32_t count) {
    uint32_t best = 0;

    for (uint32_t i = 1; i < count; i++)
        if (values[i] > values[best])
            best = i;
    return best;
}
