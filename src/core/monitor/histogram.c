#include "core/monitor/histogram.h"

#define SIGN (1U << 31)

float value_of_code(uint32_t code, uint32_t shift) {
    uint32_t rank = code << shift;
    uint32_t bits = rank & SIGN ? rank ^ SIGN : ~rank >> shift << shift;
    float value;

    memcpy(&value, &bits, sizeof(value));
    return value;
}

static uint32_t slot_count(const Histogram *histogram) {
    return histogram->slots ? 1U << histogram->bits : 0;
}

/* There must be a free slot. */
static inline void put(Histogram *histogram, uint32_t code, uint64_t rows) {
    uint32_t at = histogram_home(histogram, code);

    while (histogram->slots[at].rows && histogram->slots[at].code != code)
        at = (at + 1) & (slot_count(histogram) - 1);
    histogram->count += histogram->slots[at].rows == 0;
    histogram->slots[at].code = code;
    histogram->slots[at].rows += rows;
}

static void rebuild(Histogram *histogram, uint32_t bits, uint32_t shift) {
    Histogram rebuilt = {MD_NEW(Bin, 1U << bits), 0, (uint8_t)bits, (uint8_t)shift};

    for (uint32_t i = 0; i < slot_count(histogram); i++)
        if (histogram->slots[i].rows)
            put(&rebuilt, histogram->slots[i].code >> (shift - histogram->shift),
                histogram->slots[i].rows);
    if (histogram->slots)
        md_free(histogram->slots);
    *histogram = rebuilt;
}

void histogram_add(Histogram *histogram, uint32_t code, uint32_t shift, uint64_t rows) {
    if (!histogram->slots || shift > histogram->shift)
        rebuild(histogram, MD_MAX(histogram->bits, 2), shift);
    put(histogram, code >> (histogram->shift - shift), rows);
    while (histogram->count > MAX_BINS)
        rebuild(histogram, histogram->bits, histogram->shift + 1);
    if (2U * histogram->count > slot_count(histogram))
        rebuild(histogram, histogram->bits + 1, histogram->shift);
}

void histogram_list(uint32_t *codes, uint64_t *rows, const Histogram *histogram) {
    uint64_t order[MAX_BINS];
    uint32_t count = 0;

    for (uint32_t i = 0; i < slot_count(histogram); i++)
        if (histogram->slots[i].rows)
            order[count++] = (uint64_t)histogram->slots[i].code << 32 | i;
    sort_keys(order, count);
    for (uint32_t i = 0; i < count; i++) {
        codes[i] = (uint32_t)(order[i] >> 32);
        rows[i] = histogram->slots[(uint32_t)order[i]].rows;
    }
}
