/* A private random generator (SplitMix64), so that a seed means the same everywhere. */
#ifndef MDRIFT_CORE_RNG_H
#define MDRIFT_CORE_RNG_H

#include <stdint.h>

typedef struct Rng {
    uint64_t state;
} Rng;

/* Scramble 64 bits, one to one. Stored fingerprints depend on it: it must never change. */
static inline uint64_t mix64(uint64_t x) {
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9ULL;
    x = (x ^ (x >> 27)) * 0x94d049bb133111ebULL;
    return x ^ (x >> 31);
}

/* One of many independent generators for a seed. */
static inline Rng rng_stream(uint64_t seed, uint64_t stream) {
    return (Rng){mix64(mix64(seed + 1) + stream)};
}

static inline uint64_t rng_next(Rng *rng) {
    rng->state += 0x9e3779b97f4a7c15ULL;
    return mix64(rng->state);
}

/* Uniform on [0, 1). */
static inline double rng_uniform(Rng *rng) {
    return (double)(rng_next(rng) >> 11) * 0x1p-53;
}

static inline uint64_t rng_below(Rng *rng, uint64_t limit) {
    return (uint64_t)(((unsigned __int128)rng_next(rng) * limit) >> 64);
}

#endif
