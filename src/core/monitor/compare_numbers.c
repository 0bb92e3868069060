/* Comparing two histograms. */
#include <math.h>

#include "core/monitor/compare.h"

/* A group holds this share of the rows, the two sides weighing the same. */
#define GROUP_SHARE 0.1

/* A number this near one of the reference's, as a share of their spacing, has barely moved. */
#define BARELY 0.01

/* A bin of either side, at the coarser of their precisions. */
typedef struct Step {
    uint64_t order;
    double value;
    bool exact;
    Cell cell;
} Step;

#define MAX_STEPS (SIDES * (MAX_BINS + 1))

/* One side's bins in ascending order, with its zeros in their place. */
static size_t list_side(Step *out, const Profile *profile, uint32_t entry, int side, double valued,
                        uint32_t shift) {
    Step zero = {.order = 2 * (uint64_t)code_of(0, shift), .exact = true};
    uint32_t start = entry == MD_NONE ? 0 : profile->bin_start[entry];
    uint32_t end = entry == MD_NONE ? 0 : profile->bin_start[entry + 1];
    size_t count = 0;

    zero.cell.rows[side] =
        valued - (entry == MD_NONE ? 0 : (double)profile_nonzero(profile, entry));

    bool zero_due = zero.cell.rows[side] > 0;

    for (uint32_t b = start; b < end; b++) {
        uint32_t code = profile->bin_code[b] >> (shift - profile->shift[entry]);
        Step step = {2 * (uint64_t)code + 1, value_of_code(code, shift), shift == 0, {{0}}};

        if (zero_due && step.order > zero.order) {
            out[count++] = zero;
            zero_due = false;
        }
        step.cell.rows[side] = (double)profile->bin_rows[b];
        out[count++] = step;
    }
    if (zero_due)
        out[count++] = zero;
    return count;
}

static void find_quantiles(float *out, const Step *steps, size_t count, int side, double valued) {
    static const double tenths[QUANTILES] = {1, 5, 9};
    double rows = 0;
    int q = 0;

    for (size_t i = 0; i < count; i++) {
        rows += steps[i].cell.rows[side];
        while (q < QUANTILES && 10 * rows >= tenths[q] * valued)
            out[q++] = (float)steps[i].value;
    }
}

static size_t join_sides(Step *out, const Step *a, size_t a_count, const Step *b, size_t b_count) {
    size_t count = 0;

    for (size_t i = 0, j = 0; i < a_count || j < b_count;) {
        const Step *next =
            j == b_count || (i < a_count && a[i].order < b[j].order) ? &a[i++] : &b[j++];

        if (count == 0 || out[count - 1].order != next->order)
            out[count++] = *next;
        else
            for (int side = 0; side < SIDES; side++)
                out[count - 1].cell.rows[side] += next->cell.rows[side];
    }
    return count;
}

/* The gap is exact at the edges of bins. Inside one it can be larger by the error at most. */
static void test_steps(Difference *out, const Step *steps, size_t count, Cell valued) {
    double n = valued.rows[REFERENCE];
    double m = valued.rows[CURRENT];
    double reference = 0;
    double current = 0;
    double gap = 0;
    double possible = 0;

    for (size_t i = 0; i < count; i++) {
        double before = reference / n - current / m;
        const double *rows = steps[i].cell.rows;

        if (!steps[i].exact)
            possible =
                fmax(possible, fmax(before + rows[REFERENCE] / n, rows[CURRENT] / m - before));
        reference += rows[REFERENCE];
        current += rows[CURRENT];
        gap = fmax(gap, fabs(reference / n - current / m));
    }
    out->test = (Test){"kolmogorov-smirnov", gap, kolmogorov_tail(gap * sqrt(n * m / (n + m)))};
    out->statistic_error = (float)fmax(possible - gap, 0);
}

/* Move the current rows that are barely off the reference's number at `at` onto it. */
static void snap_to(Step *steps, size_t count, size_t at, double spacing) {
    for (int direction = -1; direction <= 1; direction += 2)
        for (size_t i = at + direction;
             i < count && fabs(steps[i].value - steps[at].value) <= BARELY * spacing;
             i += direction) {
            steps[at].cell.rows[CURRENT] += steps[i].cell.rows[CURRENT];
            steps[i].cell.rows[CURRENT] = 0;
        }
}

static void snap(Step *steps, size_t count) {
    size_t at[MAX_STEPS];
    size_t known = 0;

    for (size_t i = 0; i < count; i++)
        if (steps[i].cell.rows[REFERENCE] > 0)
            at[known++] = i;
    for (size_t k = 0; k < known; k++) {
        double value = steps[at[k]].value;
        double below = k > 0 ? value - steps[at[k - 1]].value : INFINITY;
        double above = k + 1 < known ? steps[at[k + 1]].value - value : INFINITY;

        /* A constant has no spacing: take it for a count, or for its own size if that is less. */
        snap_to(steps, count, at[k], known > 1 ? fmin(below, above) : fmin(fabs(value), 1));
    }
}

/* A bin that would fill a group gets one of its own, so a rare number never joins a common zero. */
static size_t group_steps(Cell *groups, const Step *steps, size_t count, Cell valued) {
    size_t made = 0;
    double filled = INFINITY;

    for (size_t i = 0; i < count; i++) {
        const double *rows = steps[i].cell.rows;
        double share = (rows[REFERENCE] / fmax(valued.rows[REFERENCE], 1) +
                        rows[CURRENT] / fmax(valued.rows[CURRENT], 1)) /
                       2;

        if (share == 0)
            continue;
        if (fmax(filled, share) >= GROUP_SHARE - 1e-9) {
            groups[made++] = (Cell){{0}};
            filled = 0;
        }
        filled += share;
        for (int side = 0; side < SIDES; side++)
            groups[made - 1].rows[side] += rows[side];
    }
    return made;
}

size_t compare_numbers(Difference *out, Cell *groups, const Profile *const profiles[SIDES],
                       Pair pair, Cell valued) {
    Step sides[SIDES][MAX_BINS + 1];
    Step steps[MAX_STEPS];
    size_t counts[SIDES];
    uint32_t shifts[SIDES];

    for (int side = 0; side < SIDES; side++)
        shifts[side] = pair.entry[side] == MD_NONE ? 0 : profiles[side]->shift[pair.entry[side]];
    for (int side = 0; side < SIDES; side++) {
        size_t own = list_side(sides[side], profiles[side], pair.entry[side], side,
                               valued.rows[side], shifts[side]);

        find_quantiles(out->quantile[side], sides[side], own, side, valued.rows[side]);
        counts[side] = list_side(sides[side], profiles[side], pair.entry[side], side,
                                 valued.rows[side], MD_MAX(shifts[REFERENCE], shifts[CURRENT]));
    }

    size_t count =
        join_sides(steps, sides[REFERENCE], counts[REFERENCE], sides[CURRENT], counts[CURRENT]);

    if (valued.rows[REFERENCE] > 0 && valued.rows[CURRENT] > 0)
        test_steps(out, steps, count, valued);
    snap(steps, count);
    return group_steps(groups, steps, count, valued);
}
