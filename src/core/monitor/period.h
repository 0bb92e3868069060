/*
 * The scores of one period, and whether they call for an alert. A zeroed Period is empty.
 *
 * Copies of one vector are one piece of evidence, so the alert counts distinct vectors. Past
 * MOST_VECTORS only those whose key starts with `level` zero bits are kept: a random sample that
 * is the same however the rows were split and merged.
 */
#ifndef MDRIFT_CORE_MONITOR_PERIOD_H
#define MDRIFT_CORE_MONITOR_PERIOD_H

#include "core/keymap.h"

#define MOST_VECTORS 32768

typedef enum Mark {
    MARK_SCORED,
    MARK_TESTED, /* for drift */
    MARK_DRIFTING,
    MARK_CREDITED, /* it has a credibility */
    MARK_REJECTED,
    MARK_JUDGED, /* it has a verdict */
    MARK_MALICIOUS,
    MARK_COUNT
} Mark;

typedef struct PeriodCounts {
    uint64_t rows;
    uint64_t marked[MARK_COUNT];
    double alpha_sum; /* over the scored rows */
    int32_t first_version;
    int32_t last_version;
    uint32_t level;
} PeriodCounts;

typedef struct Period {
    PeriodCounts counts;
    KeyMap vectors; /* their keys, with their marks in the low bits */
} Period;

/* `marks` has a bit for each Mark. */
void period_add_scored(Period *period, uint64_t vector, uint32_t marks, int32_t version,
                       double alpha);

/* Write the keys of the vectors, of which there are vectors.count. */
void period_list_vectors(uint64_t *out, const Period *period);

void period_merge(Period *period, const PeriodCounts *counts, const uint64_t *vectors,
                  size_t vector_count);

/* How many of the kept vectors have the mark. */
uint64_t period_vectors(const Period *period, Mark mark);

/*
 * The chance that at least `drifting` of `tested` rows are flagged at the rate alpha, were they
 * drawn like the calibration rows. It allows for the chance in those too.
 */
double excess_drift_p_value(double drifting, double tested, double alpha, double calibration_rows);

#endif
