/*
 * How well bytes compress. They are parsed as Deflate's fastest level would parse them, into
 * literals and copies, and the symbols of each block are priced by their entropy. Nothing is
 * written, and no library's version can change a stored feature.
 */
#include <string.h>

#include "core/raw/bytes.h"

#define WINDOW 32768
#define SHORTEST_COPY 4
#define LONGEST_COPY 258
#define HASH_BITS 13

/* Lengths and distances are coded as their number of bits, followed by those bits. */
#define LENGTH_SYMBOLS 9
#define DISTANCE_SYMBOLS 16

/* What describing a code costs: once, and for each symbol that occurs. */
#define BITS_PER_TABLE 32
#define BITS_PER_CODE 4

typedef struct Block {
    uint32_t symbols[256 + LENGTH_SYMBOLS];
    uint32_t distances[DISTANCE_SYMBOLS];
    uint32_t extra_bits;
} Block;

static inline uint32_t word_at(const uint8_t *at) {
    return at[0] | at[1] << 8 | at[2] << 16 | (uint32_t)at[3] << 24;
}

static inline uint32_t count_number(Block *block, uint32_t number) {
    uint32_t bits = 31 - (uint32_t)__builtin_clz(number);

    block->extra_bits += bits;
    return bits;
}

static double coded_bits(const uint32_t *counts, uint32_t symbols) {
    uint32_t total = 0;
    uint32_t used = 0;

    for (uint32_t s = 0; s < symbols; s++) {
        total += counts[s];
        used += counts[s] > 0;
    }
    return information_bits(counts, symbols, total) + BITS_PER_TABLE + used * BITS_PER_CODE;
}

/* How many bytes agree, of at most `most`. The first few are known to. */
static inline uint32_t copy_length(const uint8_t *here, const uint8_t *there, uint32_t most) {
    uint32_t length = SHORTEST_COPY;

    while (length + 8 <= most && memcmp(here + length, there + length, 8) == 0)
        length += 8;
    while (length < most && here[length] == there[length])
        length++;
    return length;
}

/* Parse from `at` to `end`, and return where the last copy ended. */
static uint32_t parse(Block *block, uint32_t *last_seen, Bytes bytes, uint32_t at, uint32_t end) {
    while (at < end && at + SHORTEST_COPY <= bytes.size) {
        const uint8_t *here = bytes.start + at;
        uint32_t word = word_at(here);
        uint32_t *slot = &last_seen[word * 2654435761U >> (32 - HASH_BITS)];
        uint32_t distance = at - *slot;

        *slot = at;
        if (word_at(here - distance) != word || distance - 1 >= WINDOW) {
            block->symbols[word & 255]++;
            at++;
            continue;
        }

        uint32_t length = copy_length(here, here - distance, MD_MIN(LONGEST_COPY, bytes.size - at));

        block->symbols[256 + (length == LONGEST_COPY
                                  ? LENGTH_SYMBOLS - 1
                                  : count_number(block, length - SHORTEST_COPY + 1))]++;
        block->distances[count_number(block, distance)]++;
        at += length;
    }
    for (; at < end; at++)
        block->symbols[bytes.start[at]]++;
    return at;
}

double bytes_compression_ratio(Bytes bytes) {
    uint32_t last_seen[1 << HASH_BITS] = {0};
    double size = 0;

    for (uint32_t at = 0; at < bytes.size;) {
        Block block = {0};
        uint32_t first = at;

        md_check_interrupts();
        at = parse(&block, last_seen, bytes, at, MD_MIN(at + WINDOW, bytes.size));

        double bits = coded_bits(block.symbols, MD_LENGTH(block.symbols)) +
                      coded_bits(block.distances, DISTANCE_SYMBOLS) + block.extra_bits;

        size += MD_MIN(bits / 8, at - first);
    }
    return bytes.size > 0 ? size / bytes.size : 1;
}
