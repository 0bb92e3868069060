/*
 * The nearest-neighbour chain, which takes quadratic time: follow nearest neighbours until two are
 * each other's, and merge those. Merging never brings a cluster nearer to a third, so one whose
 * nearest is beyond the cut is finished.
 */
#include "core/explain/linkage.h"

typedef struct Clusters {
    uint32_t count;
    float *distances;
    uint32_t *size; /* 0 once merged into another or finished */
    uint32_t *chain;
} Clusters;

/* The nearest below the limit, or else `fallback`. */
static uint32_t nearest_below(const Clusters *clusters, uint32_t from, float limit,
                              uint32_t fallback) {
    for (uint32_t other = 0; other < clusters->count; other++)
        if (other != from && clusters->size[other] > 0 &&
            clusters->distances[pair_index(from, other)] < limit) {
            limit = clusters->distances[pair_index(from, other)];
            fallback = other;
        }
    return fallback;
}

static void merge(Clusters *clusters, uint32_t kept, uint32_t gone) {
    float share =
        (float)clusters->size[gone] / (float)(clusters->size[kept] + clusters->size[gone]);

    clusters->size[kept] += clusters->size[gone];
    clusters->size[gone] = 0;
    for (uint32_t other = 0; other < clusters->count; other++)
        if (other != kept && clusters->size[other] > 0) {
            float *distance = &clusters->distances[pair_index(kept, other)];
            float second = clusters->distances[pair_index(gone, other)];

            /* Rounding must not take the mean below both. */
            *distance = MD_MAX(*distance + share * (second - *distance), MD_MIN(*distance, second));
        }
}

/* Merge along a chain from `first` until the chain is used up. */
static void follow_chain(uint32_t *cluster, Clusters *clusters, uint32_t first, float cut) {
    uint32_t *chain = clusters->chain;
    uint32_t length = 1;

    for (chain[0] = first; length > 0;) {
        /* A tie goes to the previous link, so the chain has no loop. */
        uint32_t top = chain[length - 1];
        uint32_t previous = length > 1 ? chain[length - 2] : MD_NONE;
        float limit = length > 1 ? clusters->distances[pair_index(top, previous)] : cut;
        uint32_t next = nearest_below(clusters, top, limit, previous);

        md_check_interrupts();
        if (next == MD_NONE) {
            clusters->size[top] = 0;
            length = 0;
        } else if (next == previous) {
            merge(clusters, MD_MIN(top, next), MD_MAX(top, next));
            cluster[MD_MAX(top, next)] = MD_MIN(top, next);
            length -= 2;
        } else
            chain[length++] = next;
    }
}

void link_by_average(uint32_t *cluster, float *distances, uint32_t count, float cut) {
    Clusters clusters = {count, distances, MD_NEW(uint32_t, count), MD_NEW(uint32_t, count)};

    for (uint32_t i = 0; i < count; i++) {
        cluster[i] = i;
        clusters.size[i] = 1;
    }
    for (uint32_t first = 0; first < count; first++)
        while (clusters.size[first] > 0)
            follow_chain(cluster, &clusters, first, cut);
    for (uint32_t i = 0; i < count; i++)
        cluster[i] = cluster[cluster[i]];
    md_free(clusters.size);
    md_free(clusters.chain);
}
