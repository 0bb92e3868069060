/* Bytes as a grey image. The last row is filled up with black. */
#include <string.h>

#include "core/raw/bytes.h"
#include "core/raw/cover.h"

#define WIDEST_ROW 1024

/* The row widths of Nataraj et al. (VizSec 2011). */
static uint32_t row_width(uint32_t size) {
    static const struct {
        uint32_t below_kilobytes, width;
    } widths[] = {{10, 32}, {30, 64}, {60, 128}, {100, 256}, {200, 384}, {500, 512}, {1000, 768}};

    for (size_t i = 0; i < MD_LENGTH(widths); i++)
        if (size < widths[i].below_kilobytes * 1024)
            return widths[i].width;
    return WIDEST_ROW;
}

static Bytes row_at(Bytes bytes, size_t row, uint32_t columns) {
    return (Bytes){bytes.start + row * columns,
                   (uint32_t)MD_MIN(columns, bytes.size - row * columns)};
}

static void take_share(double *sums, Bytes row, double share) {
    for (size_t c = 0; c < row.size; c++)
        sums[c] -= share * row.start[c];
}

/* sums[columns] of the rows under one row of the image. 2^20 rows of 255 fit in 32 bits. */
static void sum_band(double *sums, Bytes bytes, uint32_t columns, Cover band) {
    uint32_t whole[WIDEST_ROW];

    memset(whole, 0, columns * sizeof(uint32_t));
    for (size_t r = band.first; r <= band.last; r++) {
        Bytes row = row_at(bytes, r, columns);

        if (r % 64 == 0)
            md_check_interrupts();
        for (size_t c = 0; c < row.size; c++)
            whole[c] += row.start[c];
    }
    for (size_t c = 0; c < columns; c++)
        sums[c] = (int32_t)whole[c];
    take_share(sums, row_at(bytes, band.first, columns), band.before);
    take_share(sums, row_at(bytes, band.last, columns), band.after);
}

void bytes_image(float *out, uint32_t width, uint32_t height, Bytes bytes) {
    uint32_t columns = row_width(bytes.size);
    uint32_t rows = (bytes.size + columns - 1) / columns;
    double sums[WIDEST_ROW] = {0};

    if (rows == 0) {
        memset(out, 0, (size_t)width * height * sizeof(float));
        return;
    }

    double inverse_area = (double)width * height / ((double)columns * rows);
    Cover *across = MD_NEW(Cover, width);

    for (uint32_t x = 0; x < width; x++)
        across[x] = cover_of(x, width, columns);
    for (uint32_t y = 0; y < height; y++) {
        sum_band(sums, bytes, columns, cover_of(y, height, rows));
        for (uint32_t x = 0; x < width; x++)
            *out++ = (float)(cover_sum(sums, across[x]) * inverse_area);
    }
    md_free(across);
}
