/* The reference rows nearest to a scorer's row in the embedding, in a model that stores theirs. */
#ifndef MDRIFT_CORE_LATENT_H
#define MDRIFT_CORE_LATENT_H

#include "core/scorer.h"

/* Reference rows, their squared distances, and how many labelled rows each stands for. */
typedef struct Vicinity {
    uint32_t count;
    uint32_t *reference;
    float *distance;
    float *rows;
} Vicinity;

/*
 * The references nearest by direction, that together stand for this many rows. Those that tie at
 * the edge share what room is left. The result lasts until the next search.
 */
const Vicinity *latent_vicinity(Scorer *scorer, float rows);

/* The squared distance to the nearest reference that is not left out, for the method "novelty". */
float latent_least_distance(Scorer *scorer);

#endif
