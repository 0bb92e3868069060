/* Choosing few of a draft's edits that reach a goal. */
#ifndef MDRIFT_CORE_EXPLAIN_SEARCH_H
#define MDRIFT_CORE_EXPLAIN_SEARCH_H

#include "core/explain/edits.h"

/* Where a row stands. */
typedef struct Reading {
    float cost; /* lower is nearer the goal */
    bool met;
    float shown; /* what the user is told */
    uint32_t class_index;
} Reading;

typedef struct Goal {
    Reading (*read)(Scorer *scorer, const struct Goal *goal);
    float cut;
    uint32_t class_index; /* the class to reach, or MD_NONE for any */
    uint32_t side;        /* the verdict to leave */
    uint32_t target;      /* the reference row whose values are copied */
} Goal;

/* After this many scorings of a row, no shorter path is looked for. */
#define ENOUGH_SCORINGS 4096

typedef struct Step {
    Edit edit;
    Reading after;
} Step;

typedef struct Path {
    uint32_t count;
    Step *steps;
    uint32_t target; /* MD_NONE if no reference row would do */
    uint32_t scorings;
} Path;

/*
 * Edits from the row towards the goal's target, the most helpful first, until the goal is met or
 * `most` are made. A path that meets the goal is then rid of the edits that it can do without.
 */
Path search_edits(Scorer *scorer, const RawRow *row, const Goal *goal, uint32_t most);

#endif
