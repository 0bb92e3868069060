#include "core/raw/top_grams.h"

#include "core/radix.h"

TopGrams top_grams_make(uint32_t top, size_t candidates) {
    return (TopGrams){.top = top,
                      .bar = (uint64_t)UINT32_MAX << 32,
                      .ranks = MD_NEW(uint64_t, MD_MIN(2 * (size_t)top, candidates))};
}

void top_grams_prune(TopGrams *best) {
    if (best->count <= best->top)
        return;
    radix_sort(best->ranks, best->count, UINT64_MAX);
    best->count = best->top;
    best->bar = best->ranks[best->top - 1];
}

GramCount *top_grams_finish(uint32_t *count, TopGrams *best) {
    top_grams_prune(best);
    radix_sort(best->ranks, best->count, UINT32_MAX);

    GramCount *grams = MD_NEW(GramCount, best->count);

    for (uint32_t i = 0; i < best->count; i++)
        grams[i] = (GramCount){(uint32_t)best->ranks[i], ~(uint32_t)(best->ranks[i] >> 32)};
    *count = best->count;
    md_free(best->ranks);
    return grams;
}
