/* Counting the n-grams of a sequence of tokens as they arrive. */
#ifndef MDRIFT_CORE_RAW_SEQUENCE_H
#define MDRIFT_CORE_RAW_SEQUENCE_H

#include "core/keymap.h"
#include "core/raw/bytes.h"

#define MAX_TOKEN_GRAM 8

/* Set n and zero the rest. */
typedef struct Sequence {
    uint32_t n;
    uint32_t length;
    uint32_t unbroken; /* tokens since the last gap */
    uint64_t recent[MAX_TOKEN_GRAM];
    KeyMap index;
    GramCount *grams;
    size_t capacity;
} Sequence;

/* Add a token, given as a 64-bit hash; or a place that no n-gram spans. */
void sequence_add(Sequence *sequence, uint64_t token);
void sequence_add_gap(Sequence *sequence);

/* The `top` commonest n-grams, the earlier of two that tie, in their order of appearance. */
GramCount *sequence_top_grams(uint32_t *count, const Sequence *sequence, uint32_t top);

#endif
