/*
 * Why a row scores as it does. Rows have no repeats; `class_index` is MD_NONE unless the user names
 * a class. Each function leaves some other row loaded in the scorer.
 */
#ifndef MDRIFT_CORE_EXPLAIN_EXPLAIN_H
#define MDRIFT_CORE_EXPLAIN_EXPLAIN_H

#include "core/explain/search.h"

/* Edits after which the row no longer drifts, or else its largest differences. Shows the drift. */
Path explain_drift(Scorer *scorer, const RawRow *row, uint32_t class_index);

/* Edits that change the verdict. Shows p_malicious, or in a model of families only, p_family. */
Path explain_verdict(Scorer *scorer, const RawRow *row, uint32_t class_index);

/* The loaded row's log odds of being benign, or of one family against the other families. */
float class_log_odds(Scorer *scorer, uint32_t class_index);

typedef struct Contribution {
    Setting setting;
    double log_odds;
} Contribution;

/* The baseline and the contributions add up to the row's log odds. */
typedef struct Attribution {
    double baseline;
    uint32_t count;
    Contribution *contributions; /* the largest first, whatever their sign; none is zero */
} Attribution;

/* Of the log odds of the class; by default of malware, or of the predicted family. */
Attribution attribute(Scorer *scorer, const RawRow *row, uint32_t class_index);

#endif
