#include "core/anchor.h"

#include <string.h>

#include "core/kernels.h"

/* Runs of this many equal values are stepped over at once. */
#define RUN 16

struct Anchor {
    SparseRow row;
    SparseRow change;
    uint64_t spent; /* on changes, since the row was set */
    float *sums[LINEAR_COUNT];
    bool known[LINEAR_COUNT];
};

Anchor *anchor_create(uint32_t columns) {
    Anchor *anchor = MD_NEW(Anchor, 1);

    anchor->row = sparse_row_make(columns);
    anchor->change = sparse_row_make((size_t)columns + 1);
    return anchor;
}

static inline bool same_run(SparseRow a, uint32_t i, SparseRow b, uint32_t j) {
    return i + RUN <= a.count && j + RUN <= b.count &&
           memcmp(a.column + i, b.column + j, RUN * sizeof(uint32_t)) == 0 &&
           memcmp((const char *)(a.value + i), (const char *)(b.value + j), RUN * sizeof(float)) ==
               0;
}

/* a - b, without zeros. Returns its count. */
static uint32_t subtract(SparseRow out, SparseRow a, SparseRow b) {
    uint32_t count = 0;

    for (uint32_t i = 0, j = 0; i < a.count || j < b.count;) {
        if (same_run(a, i, b, j)) {
            i += RUN;
            j += RUN;
            continue;
        }

        uint32_t in_a = i < a.count ? a.column[i] : MD_NONE;
        uint32_t in_b = j < b.count ? b.column[j] : MD_NONE;

        out.column[count] = MD_MIN(in_a, in_b);
        out.value[count] = (in_a <= in_b ? a.value[i++] : 0) - (in_b <= in_a ? b.value[j++] : 0);
        count += out.value[count] != 0;
    }
    return count;
}

void anchor_approach(Anchor *anchor, const SparseRow *row) {
    anchor->change.count = subtract(anchor->change, *row, anchor->row);
    anchor->spent += anchor->change.count;
    if (anchor->spent < row->count)
        return;
    sparse_row_assign(&anchor->row, row);
    anchor->change.count = 0;
    anchor->spent = 0;
    memset(anchor->known, 0, sizeof(anchor->known));
}

void anchor_add(float *sums, size_t width, Anchor *anchor, Linear which, AddRow add, void *state) {
    if (!anchor->sums[which])
        anchor->sums[which] = MD_NEW(float, width);
    if (!anchor->known[which]) {
        memset(anchor->sums[which], 0, width * sizeof(float));
        add(anchor->sums[which], state, &anchor->row);
        anchor->known[which] = true;
    }
    kernels->add_scaled(sums, anchor->sums[which], 1, width);
    add(sums, state, &anchor->change);
}
