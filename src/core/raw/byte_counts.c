/* Counting bytes and their n-grams. */
#include "core/raw/bytes.h"
#include "core/raw/top_grams.h"

#define SUFFIXES 65536U

/* Knuth's multiplier. Users store histograms, so the hash must never change. */
#define GRAM_HASH 2654435761U

/* Run the statement with `gram` set to each n-gram in turn. */
#define FOR_EACH_GRAM(gram, bytes, n, statement)                                                   \
    do {                                                                                           \
        uint32_t mask = UINT32_MAX >> (32 - 8 * (n));                                              \
        uint32_t recent = 0;                                                                       \
        uint32_t at = 0;                                                                           \
                                                                                                   \
        for (; at + 1 < (n) && at < (bytes).size; at++)                                            \
            recent = recent << 8 | (bytes).start[at];                                              \
        while (at < (bytes).size) {                                                                \
            md_check_interrupts();                                                                 \
            for (uint32_t end = MD_MIN(at + BYTES_PER_CHECK, (bytes).size); at < end; at++) {      \
                recent = recent << 8 | (bytes).start[at];                                          \
                (gram) = recent & mask;                                                            \
                statement;                                                                         \
            }                                                                                      \
        }                                                                                          \
    } while (0)

/* Four tables take turns, so that a run of one byte does not wait on one counter. */
void bytes_histogram(uint32_t *counts, Bytes bytes) {
    uint32_t tables[4][256] = {0};
    uint32_t whole = bytes.size - bytes.size % 4;

    for (size_t at = 0; at < whole;) {
        md_check_interrupts();
        for (size_t end = MD_MIN(at + BYTES_PER_CHECK, whole); at < end; at += 4)
            for (size_t t = 0; t < 4; t++)
                tables[t][bytes.start[at + t]]++;
    }
    for (uint32_t at = whole; at < bytes.size; at++)
        counts[bytes.start[at]]++;
    for (uint32_t b = 0; b < 256; b++)
        counts[b] += tables[0][b] + tables[1][b] + tables[2][b] + tables[3][b];
}

void bytes_gram_histogram(uint32_t *counts, uint32_t buckets, Bytes bytes, uint32_t n) {
    uint32_t gram;

    if ((uint64_t)1 << 8 * n > buckets)
        FOR_EACH_GRAM(gram, bytes, n, counts[(uint64_t)(gram * GRAM_HASH) * buckets >> 32]++);
    else if (n > 1)
        FOR_EACH_GRAM(gram, bytes, n, counts[gram]++);
    else
        bytes_histogram(counts, bytes);
}

static void offer_short_grams(TopGrams *best, Bytes bytes, uint32_t n) {
    uint32_t possible = 1U << 8 * n;
    uint32_t *counts = MD_NEW(uint32_t, possible);

    bytes_gram_histogram(counts, possible, bytes, n);
    for (uint32_t gram = 0; gram < possible; gram++)
        top_grams_offer(best, gram, counts[gram]);
    md_free(counts);
}

/* The n-grams that share a prefix, given by their last two bytes. `counts` is left all zero. */
static void offer_group(TopGrams *best, uint32_t *counts, uint32_t prefix, const uint16_t *suffixes,
                        uint32_t size) {
    for (uint32_t at = 0; at < size; at++) {
        if (at % BYTES_PER_CHECK == BYTES_PER_CHECK - 1)
            md_check_interrupts();
        counts[suffixes[at]]++;
    }
    for (uint32_t at = 0, left = size; left > 0; at++) {
        uint32_t count = counts[suffixes[at]];

        if (at % BYTES_PER_CHECK == BYTES_PER_CHECK - 1)
            md_check_interrupts();
        top_grams_offer(best, prefix << 16 | suffixes[at], count);
        counts[suffixes[at]] = 0;
        left -= count;
    }
}

/* Grouped by prefix, they take two bytes each, and a table that stays in the cache counts them. */
static void offer_long_grams(TopGrams *best, Bytes bytes, uint32_t n) {
    uint32_t prefixes = 1U << 8 * (n - 2);
    uint32_t *next = MD_NEW(uint32_t, prefixes + 1);
    uint32_t *counts = MD_NEW(uint32_t, SUFFIXES);
    uint16_t *suffixes = MD_NEW(uint16_t, bytes.size);
    uint32_t gram;

    bytes_gram_histogram(next + 1, prefixes, (Bytes){bytes.start, bytes.size - 2}, n - 2);
    for (uint32_t prefix = 0; prefix < prefixes; prefix++)
        next[prefix + 1] += next[prefix];
    FOR_EACH_GRAM(gram, bytes, n, suffixes[next[gram >> 16]++] = (uint16_t)gram);
    for (uint32_t prefix = 0, first = 0; prefix < prefixes; first = next[prefix++]) {
        if (next[prefix] == first)
            continue;
        md_check_interrupts();
        offer_group(best, counts, prefix, suffixes + first, next[prefix] - first);
    }
    md_free(next);
    md_free(counts);
    md_free(suffixes);
}

GramCount *bytes_top_grams(uint32_t *count, Bytes bytes, uint32_t n, uint32_t top) {
    TopGrams best = top_grams_make(MD_MIN(top, bytes.size));

    if (bytes.size >= n)
        (n <= 2 ? offer_short_grams : offer_long_grams)(&best, bytes, n);
    return top_grams_finish(count, &best);
}
