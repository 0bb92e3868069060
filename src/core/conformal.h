/* p-values against the held-out rows: (1 + those that score at least as high) / (1 + all). */
#ifndef MDRIFT_CORE_CONFORMAL_H
#define MDRIFT_CORE_CONFORMAL_H

#include "core/scorer.h"

/* NaN when there are too few calibration rows for p to reach drift_alpha. */
double drift_p_value(const Model *model, float drift);

/* The largest drift that is not flagged. Infinite when none can be. */
float drift_cut(const Model *model);

/* Rows whose logit of malware is above this are predicted malicious. */
float verdict_cut(const Model *model);

/* Raise unless the calibration rows can support the option target_fpr. */
void verdict_cut_require(const Model *model);

/* How badly the loaded row fits a side: the log odds against it. */
float scorer_nonconformity(Scorer *scorer, uint32_t side);

/* NaN where the sides in question have no calibration rows. */
typedef struct Credibility {
    double credibility; /* p of the predicted side */
    double confidence;  /* 1 - the largest p of another side */
} Credibility;

Credibility scorer_credibility(Scorer *scorer);

#endif
