/* Counting bytes and their n-grams. */
#include <string.h>

#include "core/radix.h"
#include "core/raw/bytes.h"
#include "core/raw/top_grams.h"

#define SUFFIXES 65536U
#define BATCH 1024U

/* Above this size, reading the whole table of counts beats looking each n-gram up again. */
#define LARGE_GROUP 16384U

/* Fewer n-grams than this are sorted sooner than tables of counts are cleared. */
#define FEW_GRAMS 32768U
#define RECENT_BITS 13

/* Knuth's multiplier. Users store histograms, so the hash must never change. */
#define GRAM_HASH 2654435761U

/* Run the statement with `gram` set to each n-gram in turn. */
#define FOR_EACH_GRAM(gram, bytes, n, statement)                                                   \
    do {                                                                                           \
        uint32_t mask = (n) < 4 ? (1U << 8 * (n)) - 1 : UINT32_MAX;                                \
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

/* Counts in the high halves and n-grams in the low. An n-gram may be listed more than once. */
typedef struct Tallies {
    uint64_t *tally;
    uint32_t count;
    uint16_t recent[1 << RECENT_BITS]; /* by hash: where such an n-gram was last put */
} Tallies;

/* Most repeats are caught here, and need no sorting. */
static inline void tally_gram(Tallies *tallies, uint32_t gram) {
    uint16_t *at = &tallies->recent[gram * GRAM_HASH >> (32 - RECENT_BITS)];

    if (*at >= tallies->count || (uint32_t)tallies->tally[*at] != gram) {
        *at = (uint16_t)tallies->count;
        tallies->tally[tallies->count++] = gram;
    }
    tallies->tally[*at] += 1ULL << 32;
}

static TopGrams rank_few_grams(Bytes bytes, uint32_t n, uint32_t top) {
    Tallies tallies = {MD_NEW(uint64_t, bytes.size)};
    const uint64_t *tally = tallies.tally;
    uint32_t gram;

    FOR_EACH_GRAM(gram, bytes, n, tally_gram(&tallies, gram));
    radix_sort(tallies.tally, tallies.count, UINT32_MAX);

    TopGrams best = top_grams_make(top, tallies.count);

    for (uint32_t i = 0, count = 0; i < tallies.count; i++) {
        count += (uint32_t)(tally[i] >> 32);
        if (i + 1 == tallies.count || (uint32_t)tally[i + 1] != (uint32_t)tally[i]) {
            top_grams_offer(&best, (uint32_t)tally[i], count);
            count = 0;
        }
    }
    md_free(tallies.tally);
    return best;
}

static void offer_table(TopGrams *best, const uint32_t *counts, uint32_t first, uint32_t size) {
    uint32_t least = ~(uint32_t)(best->bar >> 32);

    for (uint32_t i = 0; i < size; i++)
        if (counts[i] >= MD_MAX(least, 1))
            top_grams_offer(best, first + i, counts[i]);
}

static void offer_short_grams(TopGrams *best, Bytes bytes, uint32_t n) {
    uint32_t possible = 1U << 8 * n;
    uint32_t *counts = MD_NEW(uint32_t, possible);

    bytes_gram_histogram(counts, possible, bytes, n);
    offer_table(best, counts, 0, possible);
    md_free(counts);
}

/* The n-grams that share a prefix, given by their last two bytes. `counts` is left all zero. */
static void offer_group(TopGrams *best, uint32_t *counts, uint32_t prefix, const uint16_t *suffixes,
                        uint32_t size) {
    for (size_t at = 0; at < size;) {
        md_check_interrupts();
        for (size_t end = MD_MIN(at + BYTES_PER_CHECK, size); at < end; at++)
            counts[suffixes[at]]++;
    }
    if (size > LARGE_GROUP) {
        offer_table(best, counts, prefix << 16, SUFFIXES);
        memset(counts, 0, SUFFIXES * sizeof(uint32_t));
        return;
    }
    for (size_t at = 0; at < size; at++) {
        top_grams_offer(best, prefix << 16 | suffixes[at], counts[suffixes[at]]);
        counts[suffixes[at]] = 0;
    }
}

/* Finding a batch's places before writing to any lets the cache misses of both steps overlap. */
static void group_suffixes(uint16_t *suffixes, uint32_t *next, Bytes bytes, uint32_t n) {
    for (uint32_t first = 0; first + n <= bytes.size; first += BATCH) {
        Bytes batch = {bytes.start + first, MD_MIN(BATCH + n - 1, bytes.size - first)};
        const uint8_t *suffix = batch.start + n - 2;
        uint32_t places[BATCH];
        uint32_t count = 0;
        uint32_t gram;

        FOR_EACH_GRAM(gram, batch, n, places[count++] = next[gram >> 16]++);
        for (uint32_t i = 0; i < count; i++)
            suffixes[places[i]] = (uint16_t)(suffix[i] << 8 | suffix[i + 1]);
    }
}

/* Grouped by prefix, they take two bytes each, and a table that stays in the cache counts them. */
static void offer_long_grams(TopGrams *best, Bytes bytes, uint32_t n) {
    uint32_t prefixes = 1U << 8 * (n - 2);
    uint32_t *next = MD_NEW(uint32_t, prefixes + 1);
    uint32_t *counts = MD_NEW(uint32_t, SUFFIXES);
    uint16_t *suffixes = MD_NEW(uint16_t, bytes.size);

    bytes_gram_histogram(next + 1, prefixes, (Bytes){bytes.start, bytes.size - 2}, n - 2);
    for (uint32_t prefix = 0; prefix < prefixes; prefix++)
        next[prefix + 1] += next[prefix];
    group_suffixes(suffixes, next, bytes, n);
    for (uint32_t prefix = 0, first = 0; prefix < prefixes; first = next[prefix++])
        offer_group(best, counts, prefix, suffixes + first, next[prefix] - first);
    md_free(next);
    md_free(counts);
    md_free(suffixes);
}

GramCount *bytes_top_grams(uint32_t *count, Bytes bytes, uint32_t n, uint32_t top) {
    bool few = n > 1 && bytes.size < FEW_GRAMS;
    TopGrams best = few ? rank_few_grams(bytes, n, top) : top_grams_make(top, bytes.size);

    if (!few)
        (n <= 2 ? offer_short_grams : offer_long_grams)(&best, bytes, n);
    return top_grams_finish(count, &best);
}
