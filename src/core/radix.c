#include "core/radix.h"

#include <string.h>

static void distribute(uint64_t *out, const uint64_t *keys, size_t count, int shift) {
    size_t next[257] = {0};

    for (size_t i = 0; i < count; i++)
        next[(keys[i] >> shift & 255) + 1]++;
    for (int digit = 0; digit < 256; digit++)
        next[digit + 1] += next[digit];
    for (size_t i = 0; i < count; i++) {
        if (i % 65536 == 0)
            md_check_interrupts();
        out[next[keys[i] >> shift & 255]++] = keys[i];
    }
}

void radix_sort(uint64_t *keys, size_t count, uint64_t mask) {
    uint64_t varying = 0;
    bool sorted = true;

    for (size_t i = 1; i < count; i++) {
        varying |= keys[i] ^ keys[0];
        sorted &= (keys[i - 1] & mask) <= (keys[i] & mask);
    }
    if (sorted)
        return;

    uint64_t *spare = MD_NEW(uint64_t, count);
    uint64_t *from = keys;

    for (int shift = 0; shift < 64; shift += 8) {
        uint64_t *to = from == keys ? spare : keys;

        if (!((varying & mask) >> shift & 255))
            continue;
        distribute(to, from, count, shift);
        from = to;
    }
    if (from != keys)
        memcpy(keys, from, count * sizeof(uint64_t));
    md_free(spare);
}
