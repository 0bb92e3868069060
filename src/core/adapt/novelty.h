/*
 * The method "novelty", after the detector of MAGIC: an encoder learns to restore masked features
 * of benign rows, and a row is as novel as its embedding is far from the nearest benign one.
 *
 * Such a model is hierarchical. Its second class, malware of no family, has no rows.
 */
#ifndef MDRIFT_CORE_ADAPT_NOVELTY_H
#define MDRIFT_CORE_ADAPT_NOVELTY_H

#include "core/dataset.h"
#include "core/scorer.h"

float novelty_drift(Scorer *scorer);

/* Above zero where the row drifts at the `drift_alpha` of training. */
float novelty_logit(Scorer *scorer);

/* Set the cut of that logit, ahead of the final calibration. */
void novelty_learn_cut(Model *model, Dataset *dataset);

#endif
