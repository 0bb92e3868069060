/* A map from 64-bit keys to indexes. A zeroed KeyMap is empty. */
#ifndef MDRIFT_CORE_KEYMAP_H
#define MDRIFT_CORE_KEYMAP_H

#include "core/host.h"

typedef struct KeySlot {
    uint64_t key;
    uint32_t successor; /* the index plus one; 0 in an empty slot */
} KeySlot;

typedef struct KeyMap {
    KeySlot *slots;
    size_t count;
    int bits; /* there are 2^bits slots, at most half of them used */
} KeyMap;

/* The slot that holds the key, or the empty one where it belongs. */
static inline KeySlot *keymap_slot(const KeyMap *map, uint64_t key) {
    size_t mask = ((size_t)1 << map->bits) - 1;
    size_t at = (key * 0x9e3779b97f4a7c15ULL) >> (64 - map->bits);

    while (map->slots[at].successor && map->slots[at].key != key)
        at = (at + 1) & mask;
    return &map->slots[at];
}

/* The key's index, or MD_NONE. */
static inline uint32_t keymap_find(const KeyMap *map, uint64_t key) {
    return map->slots ? keymap_slot(map, key)->successor - 1 : MD_NONE;
}

void keymap_clear(KeyMap *map);

/* Make room for this many keys in all. */
void keymap_reserve(KeyMap *map, size_t count);

/* The key's index. Keys are numbered from 0 in the order of their first appearance. */
uint32_t keymap_intern(KeyMap *map, uint64_t key);

#endif
