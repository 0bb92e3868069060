#include "core/monitor/period.h"

#include <math.h>

#include "core/monitor/statistics.h"
#include "core/rng.h"

static bool is_kept(uint64_t key, uint32_t level) {
    return key <= UINT64_MAX >> level;
}

void period_list_vectors(uint64_t *out, const Period *period) {
    const KeySlot *slot = period->vectors.slots;

    for (size_t found = 0; found < period->vectors.count; slot++)
        if (slot->successor)
            out[found++] = slot->key;
}

static void thin_out(Period *period, uint32_t level) {
    size_t count = period->vectors.count;
    uint64_t *keys = MD_NEW(uint64_t, count);

    period_list_vectors(keys, period);
    if (period->vectors.slots)
        md_free(period->vectors.slots);
    period->vectors = (KeyMap){0};
    period->counts.level = level;
    keymap_reserve(&period->vectors, count - (count > 0));
    for (size_t i = 0; i < count; i++)
        if (is_kept(keys[i], level))
            keymap_intern(&period->vectors, keys[i]);
    md_free(keys);
}

static void add_vector(Period *period, uint64_t key) {
    if (is_kept(key, period->counts.level))
        keymap_intern(&period->vectors, key);
    while (period->vectors.count >= MOST_VECTORS)
        thin_out(period, period->counts.level + 1);
}

static void span_versions(PeriodCounts *counts, int32_t first, int32_t last) {
    bool any = counts->marked[MARK_SCORED] > 0;

    counts->first_version = any ? MD_MIN(counts->first_version, first) : first;
    counts->last_version = any ? MD_MAX(counts->last_version, last) : last;
}

void period_add_scored(Period *period, uint64_t vector, uint32_t marks, int32_t version,
                       double alpha) {
    PeriodCounts *counts = &period->counts;

    span_versions(counts, version, version);
    counts->rows++;
    counts->alpha_sum += alpha;
    for (int mark = 0; mark < MARK_COUNT; mark++)
        counts->marked[mark] += marks >> mark & 1;
    add_vector(period, mix64(vector) << MARK_COUNT | marks);
}

void period_merge(Period *period, const PeriodCounts *counts, const uint64_t *vectors,
                  size_t vector_count) {
    if (counts->marked[MARK_SCORED] > 0)
        span_versions(&period->counts, counts->first_version, counts->last_version);
    period->counts.rows += counts->rows;
    period->counts.alpha_sum += counts->alpha_sum;
    for (int mark = 0; mark < MARK_COUNT; mark++)
        period->counts.marked[mark] += counts->marked[mark];
    if (counts->level > period->counts.level)
        thin_out(period, counts->level);

    /* Keys that arrive in the order of their slots would crowd one end of a growing table. */
    keymap_reserve(&period->vectors, vector_count);
    for (size_t i = 0; i < vector_count; i++)
        add_vector(period, vectors[i]);
}

uint64_t period_vectors(const Period *period, Mark mark) {
    const KeySlot *slot = period->vectors.slots;
    uint64_t count = 0;

    for (size_t found = 0; found < period->vectors.count; slot++)
        if (slot->successor) {
            found++;
            count += slot->key >> mark & 1;
        }
    return count;
}

/*
 * A row is flagged when it scores above the calibration row of some rank. So at least k are flagged
 * when, of the highest k + rank - 1 scores of both kinds, at least k belong to new rows.
 */
double excess_drift_p_value(double drifting, double tested, double alpha, double calibration_rows) {
    double rank = MD_CLAMP(floor(alpha * (calibration_rows + 1) + 1e-6), 1, calibration_rows);

    return rise_p_value((Cell){{rank - 1, drifting}}, (Cell){{calibration_rows, tested}});
}
