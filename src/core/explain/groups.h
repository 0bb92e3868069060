/* Grouping drifting rows into candidates for new families. */
#ifndef MDRIFT_CORE_EXPLAIN_GROUPS_H
#define MDRIFT_CORE_EXPLAIN_GROUPS_H

#include "core/explain/traits.h"

typedef struct DriftGroup {
    uint64_t rows;
    uint32_t count;
    uint32_t *vectors;       /* [count] in the corpus */
    uint32_t representative; /* the vector nearest to the group's rows on average */
    uint32_t nearest_class;  /* of that vector */
    double drift;            /* the mean over the rows */
} DriftGroup;

typedef struct Groups {
    uint32_t count;
    DriftGroup *group;  /* the most rows first */
    uint32_t *group_of; /* by vector */
} Groups;

/* The corpus has at least one row, and one label for all. The order of its rows does not matter. */
Groups groups_find(const Corpus *corpus, Scorer *scorer);

Traits group_traits(const DriftGroup *group, const Corpus *corpus, Scorer *scorer);

#endif
