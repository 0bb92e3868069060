/*
 * A summary of a population, feature by feature. A Profiler takes rows and other summaries; a
 * Profile is its stored form, which is the same bytes for the same rows.
 *
 * A name or position has one entry, which counts its numbers, its NULLs and the rows in which it
 * has a category. Each category has a further entry. Zeros are the rows that are left.
 */
#ifndef MDRIFT_CORE_MONITOR_PROFILE_H
#define MDRIFT_CORE_MONITOR_PROFILE_H

#include "core/keymap.h"
#include "core/monitor/histogram.h"
#include "core/row.h"

#define PROFILE_FORMAT 1
#define MAX_PROFILE_ENTRIES 4000000
#define MAX_PROFILE_BINS 25000000

/* Counts stay exact as doubles. */
#define MAX_PROFILE_ROWS ((uint64_t)1 << 52)

/* Arrays are by entry, in the order of the keys. */
typedef struct Profile {
    bool named;
    uint32_t width;
    uint64_t rows;
    uint32_t count;
    uint64_t *key; /* of kind KEY_NUMBER or KEY_CATEGORY */
    uint64_t *missing;
    uint64_t *categorised;
    uint32_t *shift;
    uint32_t *bin_start; /* [count + 1] into the next two */
    uint32_t *bin_code;
    uint64_t *bin_rows;
    StringList name; /* when named */
    StringList category;
} Profile;

typedef struct Tally {
    uint64_t ones;     /* apart from the histogram, which tokens and bits then never need */
    uint64_t last_row; /* a named row may repeat a feature */
    uint64_t key;
    uint64_t missing;
    uint64_t categorised;
    Histogram histogram;
    uint32_t parent; /* of a category, its name's entry; MD_NONE until a row needs it */
} Tally;

/* A zeroed Profiler is empty. */
typedef struct Profiler {
    bool named;
    uint32_t width;
    uint64_t rows;
    uint64_t bins;
    KeyMap index;
    Tally *tallies;
    size_t capacity;
    StringList name;
    StringList category;
} Profiler;

void profiler_add_row(Profiler *profiler, const RawRow *row);
void profiler_add_profile(Profiler *profiler, const Profile *profile);

/* Move the ones of each feature that has other numbers into its histogram. */
void profiler_settle(Profiler *profiler);

/* The profiler must be settled. */
Profile profiler_summary(const Profiler *profiler);

/* Raise unless the profile is of rows of this shape. */
void profile_require_shape(const Profile *profile, bool named, uint32_t width, const char *others);

/* The rows in which an entry has a number other than zero. */
uint64_t profile_nonzero(const Profile *profile, uint32_t entry);

void profile_codec(Codec *codec, Profile *profile);

#endif
