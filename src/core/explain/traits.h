/* The features that set some rows apart from the training rows. */
#ifndef MDRIFT_CORE_EXPLAIN_TRAITS_H
#define MDRIFT_CORE_EXPLAIN_TRAITS_H

#include "core/explain/edits.h"

#define MAX_TRAITS 20

typedef struct FeatureSums {
    uint64_t key;
    double values;
    double compressed;
} FeatureSums;

/* Sums over rows. A zeroed Tally has none. */
typedef struct Tally {
    double rows;
    KeyMap index;
    FeatureSums *features;
    size_t capacity;
    StringList name; /* when named */
    StringList category;
} Tally;

typedef struct Trait {
    Setting setting;
    double mean;          /* of a token, a category or a NULL: the share of rows that have it */
    double training_mean; /* NaN where all values are missing */
    float strength;       /* the difference of the means, scaled as the model scales the feature */
} Trait;

typedef struct Traits {
    uint32_t count;
    Trait trait[MAX_TRAITS]; /* the strongest first, whatever their sign */
} Traits;

/* Add a row without repeats that stands for this many rows. */
void tally_add(Tally *tally, const RawRow *row, double rows);

/* Names point into the tally or the scorer. */
Traits traits_of(const Tally *tally, Scorer *scorer);

#endif
