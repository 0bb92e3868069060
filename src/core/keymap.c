#include "core/keymap.h"

static size_t slot_count(const KeyMap *map) {
    return map->slots ? (size_t)1 << map->bits : 0;
}

void keymap_clear(KeyMap *map) {
    for (size_t i = 0; i < slot_count(map); i++)
        map->slots[i].successor = 0;
    map->count = 0;
}

void keymap_reserve(KeyMap *map, size_t count) {
    KeyMap larger = {.count = map->count, .bits = 4};

    if (2 * count <= slot_count(map))
        return;
    while (((size_t)1 << larger.bits) < 2 * count)
        larger.bits++;
    larger.slots = MD_NEW(KeySlot, (size_t)1 << larger.bits);
    if (map->slots) {
        for (size_t i = 0; i < slot_count(map); i++)
            if (map->slots[i].successor)
                *keymap_slot(&larger, map->slots[i].key) = map->slots[i];
        md_free(map->slots);
    }
    *map = larger;
}

uint32_t keymap_intern(KeyMap *map, uint64_t key) {
    keymap_reserve(map, map->count + 1);

    KeySlot *slot = keymap_slot(map, key);

    if (!slot->successor)
        *slot = (KeySlot){key, (uint32_t)++map->count};
    return slot->successor - 1;
}
