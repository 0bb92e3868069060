/* Features of raw bytes, which are only ever counted. There are fewer than 2^30 of them. */
#ifndef MDRIFT_CORE_RAW_BYTES_H
#define MDRIFT_CORE_RAW_BYTES_H

#include "core/host.h"

#define MAX_BYTE_GRAM 4
#define MAX_ENTROPY_WIDTH (1 << 20)

/* How many bytes a loop may take between two checks for interrupts. */
#define BYTES_PER_CHECK 65536U

typedef struct Bytes {
    const uint8_t *start;
    uint32_t size;
} Bytes;

/* An n-gram of bytes as a big-endian number, or of tokens as the place where it first occurs. */
typedef struct GramCount {
    uint32_t gram;
    uint32_t count;
} GramCount;

/* Add to counts[256]. */
void bytes_histogram(uint32_t *counts, Bytes bytes);

/* Add to counts[buckets]. N-grams are hashed only if there are too few buckets for one each. */
void bytes_gram_histogram(uint32_t *counts, uint32_t buckets, Bytes bytes, uint32_t n);

/* The `top` commonest n-grams, the lower of two that tie, in ascending order. */
GramCount *bytes_top_grams(uint32_t *count, Bytes bytes, uint32_t n, uint32_t top);

/* Shannon's entropy of counts that add up to `total`, times the total: bits in all. */
double information_bits(const uint32_t *counts, uint32_t symbols, uint32_t total);

/* In bits a byte; 0 for no bytes. */
double bytes_entropy(Bytes bytes);

/* How many whole windows fit. Bytes too few for one make a single shorter window. */
uint32_t entropy_window_count(Bytes bytes, uint32_t width, uint32_t step);
void bytes_entropy_series(float *out, Bytes bytes, uint32_t width, uint32_t step);

/* The size that Deflate would roughly compress the bytes to, over their own size; at most 1. */
double bytes_compression_ratio(Bytes bytes);

/* out[height][width] grey levels from 0 to 255. */
void bytes_image(float *out, uint32_t width, uint32_t height, Bytes bytes);

#endif
