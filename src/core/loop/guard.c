/*
 * Held-out labels are as old as the first training, and a model that follows drift gives up a
 * little on them. So a loss counts only if it is both beyond chance and large.
 */
#include "core/loop/guard.h"

#include <math.h>

/* Standard deviations of McNemar's statistic: about one false alarm in 700. */
#define BEYOND_CHANCE 3.0

/* Rises in the error rate: over all rows, and over malware, which may be too rare to move that. */
#define LARGE_OVERALL 0.03
#define LARGE_IN_MALWARE 0.10

void guard_add(Guard *guard, bool malicious, bool old_is_right, bool new_is_right) {
    guard->rows[malicious]++;
    guard->old_errors[malicious] += !old_is_right;
    guard->new_errors[malicious] += !new_is_right;
    guard->disagreements += old_is_right != new_is_right;
}

bool guard_objects(const Guard *guard) {
    double missed = (double)guard->new_errors[1] - guard->old_errors[1];
    double lost = missed + guard->new_errors[0] - guard->old_errors[0];

    return lost > BEYOND_CHANCE * sqrt(guard->disagreements) &&
           (lost > LARGE_OVERALL * (guard->rows[0] + guard->rows[1]) ||
            missed > LARGE_IN_MALWARE * guard->rows[1]);
}
