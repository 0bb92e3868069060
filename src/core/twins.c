#include "core/twins.h"

#include <string.h>

#include "core/kernels.h"

Twins twins_make(uint32_t most) {
    Twins twins = {.distinct = MD_NEW(const Example *, most),
                   .first = MD_NEW(uint32_t, most),
                   .repeats = MD_NEW(uint32_t, most),
                   .place = MD_NEW(uint32_t, most)};

    keymap_reserve(&twins.index, (size_t)most + 1);
    return twins;
}

void twins_find(Twins *twins, const Example **examples, uint32_t size, bool merge) {
    keymap_clear(&twins->index);
    twins->count = 0;
    for (uint32_t i = 0; i < size; i++) {
        uint32_t place = twins->place[i] =
            merge ? keymap_intern(&twins->index, (uintptr_t)examples[i]) : i;

        if (place == twins->count) {
            twins->distinct[place] = examples[i];
            twins->first[place] = i;
            twins->repeats[twins->count++] = 0;
        }
        twins->repeats[place]++;
    }
}

void rows_add_to(float *out, const uint32_t *to, const float *rows, uint32_t count, size_t width) {
    for (size_t i = 0; i < count; i++)
        kernels->add_scaled(out + to[i] * width, rows + i * width, 1, width);
}

void rows_copy_from(float *out, const uint32_t *from, const float *rows, uint32_t count,
                    size_t width) {
    for (size_t i = 0; i < count; i++)
        memcpy(out + i * width, rows + from[i] * width, width * sizeof(float));
}
