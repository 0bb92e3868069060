#include "core/raw/sequence.h"

#include "core/arrays.h"
#include "core/raw/top_grams.h"
#include "core/rng.h"

/* About 400 MB of working memory. */
#define MAX_DISTINCT_GRAMS 8000000

void sequence_add(Sequence *sequence, uint64_t token) {
    uint32_t end = ++sequence->length;
    size_t known = sequence->index.count;
    uint64_t key = 0;

    if (end % 4096 == 0)
        md_check_interrupts();
    sequence->recent[(end - 1) % MAX_TOKEN_GRAM] = token;
    if (++sequence->unbroken < sequence->n)
        return;
    for (uint32_t at = end - sequence->n; at < end; at++)
        key = mix64(key + sequence->recent[at % MAX_TOKEN_GRAM]);

    uint32_t index = keymap_intern(&sequence->index, key);

    if (index == known) {
        if (known == MAX_DISTINCT_GRAMS)
            md_raise(FAULT_LIMIT, "Use a smaller n, or a slice of the sequence.",
                     "the sequence has more than %d distinct n-grams", MAX_DISTINCT_GRAMS);
        ARRAY_RESERVE(sequence->grams, sequence->capacity, known + 1);
        sequence->grams[index].gram = end - sequence->n;
    }
    sequence->grams[index].count++;
}

void sequence_add_gap(Sequence *sequence) {
    sequence->length++;
    sequence->unbroken = 0;
}

GramCount *sequence_top_grams(uint32_t *count, const Sequence *sequence, uint32_t top) {
    TopGrams best = top_grams_make(top, sequence->index.count);

    for (size_t i = 0; i < sequence->index.count; i++)
        top_grams_offer(&best, sequence->grams[i].gram, sequence->grams[i].count);
    return top_grams_finish(count, &best);
}
