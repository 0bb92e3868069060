/* Hashes that models store, and that therefore must never change. */
#ifndef MDRIFT_CORE_FINGERPRINT_H
#define MDRIFT_CORE_FINGERPRINT_H

#include <string.h>

#include "core/rng.h"
#include "core/string_list.h"

static inline uint64_t fingerprint_of_name(Span name) {
    uint64_t hash = mix64(name.length + 1ULL);
    uint64_t word = 0;
    uint32_t at = 0;

    for (; at + sizeof(word) <= name.length; at += sizeof(word)) {
        memcpy(&word, name.start + at, sizeof(word));
        hash = mix64(hash ^ word);
    }
    for (word = 0; at < name.length; at++)
        word = word << 8 | (uint8_t)name.start[at];
    return mix64(hash + word);
}

/* Of an ordered pair of fingerprints. */
static inline uint64_t fingerprint_of_pair(uint64_t first, uint64_t second) {
    return mix64(mix64(first + 1) + second);
}

#endif
