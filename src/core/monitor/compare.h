/* How each feature differs between two profiles. */
#ifndef MDRIFT_CORE_MONITOR_COMPARE_H
#define MDRIFT_CORE_MONITOR_COMPARE_H

#include "core/monitor/profile.h"
#include "core/monitor/statistics.h"

/* The 10th, 50th and 90th percentile. */
#define QUANTILES 3

/* Figures that do not apply are NaN. */
typedef struct Difference {
    const char *name;     /* NULL when positional */
    const char *category; /* NULL but for one category of a name */
    uint32_t position;
    const char *kind;
    const char *status; /* "new", "gone", "all null" or NULL */
    float rate[SIDES];  /* of rows that have it, as a number other than zero or as a category */
    float nulls[SIDES];
    float quantile[SIDES][QUANTILES];
    float psi;
    float distance;
    float statistic_error;
    Test test;
    double corrected_p;
} Difference;

typedef struct Comparison {
    uint32_t count;
    Difference *differences; /* the largest distance first */
} Comparison;

/* Names point into the profiles. */
Comparison compare_profiles(const Profile *reference, const Profile *current);

/* One feature's entry in each profile, or MD_NONE. */
typedef struct Pair {
    uint32_t entry[SIDES];
} Pair;

/* The most groups that compare_numbers makes. */
#define MAX_GROUPS 24

/*
 * Fill in the quantiles and the Kolmogorov-Smirnov test of a feature that is a number in `valued`
 * rows. Group the numbers for PSI and the distance, and return how many groups there are.
 */
size_t compare_numbers(Difference *out, Cell *groups, const Profile *const profiles[SIDES],
                       Pair pair, Cell valued);

#endif
