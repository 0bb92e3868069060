/* Shannon's entropy of bytes, whole and in a sliding window. */
#include <math.h>

#include "core/raw/bytes.h"

/* A window's sum of c log2 c is kept in these units, so that sliding adds no rounding error. */
#define UNIT 0x1p-36

double information_bits(const uint32_t *counts, uint32_t symbols, uint32_t total) {
    double bits = 0;

    for (uint32_t s = 0; s < symbols; s++)
        if (counts[s] > 0)
            bits += counts[s] * log2((double)total / counts[s]);
    return bits;
}

double bytes_entropy(Bytes bytes) {
    uint32_t counts[256] = {0};

    bytes_histogram(counts, bytes);
    return information_bits(counts, 256, bytes.size) / MD_MAX(bytes.size, 1);
}

uint32_t entropy_window_count(Bytes bytes, uint32_t width, uint32_t step) {
    return bytes.size < width ? bytes.size > 0 : (bytes.size - width) / step + 1;
}

/* Fill rise[width] with what c log2 c gains from each c to the next, and return its last value. */
static int64_t tabulate(int64_t *rise, uint32_t width) {
    int64_t last = 0;

    for (uint32_t c = 1; c <= width; c++) {
        rise[c - 1] = (int64_t)(c * log2(c) / UNIT) - last;
        last += rise[c - 1];
    }
    return last;
}

void bytes_entropy_series(float *out, Bytes bytes, uint32_t width, uint32_t step) {
    uint32_t windows = entropy_window_count(bytes, width, step);
    uint32_t counts[256] = {0};
    int64_t sum = 0;
    size_t first = 0;
    size_t end = 0;
    size_t checked = 0;

    width = MD_MIN(width, bytes.size);

    int64_t *rise = MD_NEW(int64_t, width);
    int64_t most = tabulate(rise, width);

    for (size_t w = 0; w < windows; w++) {
        size_t start = w * step;

        if (start >= checked) {
            md_check_interrupts();
            checked = start + BYTES_PER_CHECK;
        }
        for (size_t stop = MD_MIN(start, end); first < stop; first++)
            sum -= rise[--counts[bytes.start[first]]];
        first = start;
        for (end = MD_MAX(end, start); end < start + width; end++)
            sum += rise[counts[bytes.start[end]]++];
        out[w] = (float)((double)(most - sum) * UNIT / width);
    }
    md_free(rise);
}
