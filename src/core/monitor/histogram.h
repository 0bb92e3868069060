/*
 * Counts of the numbers of one feature, in bounded space. A zeroed Histogram is empty.
 *
 * A number's code is its bits, arranged to order as it does, less the lowest `shift`. The shift is
 * the least that leaves at most MAX_BINS codes. That depends on the set of numbers alone, so the
 * same rows give the same histogram in any order and however they were split and merged.
 */
#ifndef MDRIFT_CORE_MONITOR_HISTOGRAM_H
#define MDRIFT_CORE_MONITOR_HISTOGRAM_H

#include "core/arrays.h"

#define MAX_BINS 512

/* Only the sign and the exponent are left, and there are fewer of those than MAX_BINS. */
#define MAX_SHIFT 23

typedef struct Bin {
    uint64_t rows; /* 0 in an empty slot */
    uint32_t code;
} Bin;

typedef struct Histogram {
    Bin *slots;
    uint16_t count;
    uint8_t bits; /* there are 2^bits slots */
    uint8_t shift;
} Histogram;

static inline uint32_t code_of(float value, uint32_t shift) {
    return (uint32_t)rank_of_float(value) >> shift;
}

/* Where the search for a code starts. There must be slots. */
static inline uint32_t histogram_home(const Histogram *histogram, uint32_t code) {
    return code * 0x9e3779b1U >> (32 - histogram->bits);
}

/* The bin's end that is nearer to zero, which keeps small integers exact. */
float value_of_code(uint32_t code, uint32_t shift);

/* Count rows under a code that was made with `shift`. */
void histogram_add(Histogram *histogram, uint32_t code, uint32_t shift, uint64_t rows);

/* Write the `count` bins in ascending order. */
void histogram_list(uint32_t *codes, uint64_t *rows, const Histogram *histogram);

#endif
