#include "core/arrays.h"

#include <stdlib.h>
#include <string.h>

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

static int compare_ranked(const void *left, const void *right) {
    const Ranked *a = left;
    const Ranked *b = right;

    if (a->major != b->major)
        return THREE_WAY(a->major, b->major);
    if (a->minor != b->minor)
        return THREE_WAY(a->minor, b->minor);
    return THREE_WAY(a->index, b->index);
}

void sort_ranked(Ranked *items, size_t count) {
    if (count > 1)
        qsort(items, count, sizeof(Ranked), compare_ranked);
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
