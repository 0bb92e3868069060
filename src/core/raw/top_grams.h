/* Keeping the commonest of many n-grams in bounded memory. Of two that tie, the lower is kept. */
#ifndef MDRIFT_CORE_RAW_TOP_GRAMS_H
#define MDRIFT_CORE_RAW_TOP_GRAMS_H

#include "core/raw/bytes.h"

/* A rank is the complement of the count, then the n-gram: the least is the best. */
typedef struct TopGrams {
    uint32_t top;
    uint32_t count;
    uint64_t bar;    /* no rank from this one on can be kept */
    uint64_t *ranks; /* room for twice the top */
} TopGrams;

/* At most `candidates` n-grams will be offered with a count. */
TopGrams top_grams_make(uint32_t top, size_t candidates);
void top_grams_prune(TopGrams *best);

/* Offer each n-gram once. A count of zero is passed over. */
static inline void top_grams_offer(TopGrams *best, uint32_t gram, uint32_t count) {
    uint64_t rank = (uint64_t)~count << 32 | gram;

    if (rank >= best->bar)
        return;
    best->ranks[best->count++] = rank;
    if (best->count == 2 * best->top)
        top_grams_prune(best);
}

/* Those kept, by ascending n-gram. */
GramCount *top_grams_finish(uint32_t *count, TopGrams *best);

#endif
