/*
 * The results of the vectors that a cached model scored lately. A third or more of the rows of a
 * malware feed repeat an earlier vector.
 */
#ifndef MDRIFT_PG_RECALL_H
#define MDRIFT_PG_RECALL_H

#include "core/conformal.h"

/* The setting mdrift.recalled_vectors. */
extern int recalled_vectors;

/* The same as scorer_predict and the like, for a row loaded with scorer_load. */
Prediction recall_prediction(Scorer *scorer);
Drift recall_drift(Scorer *scorer);
float recall_pseudo_loss(Scorer *scorer);
Credibility recall_credibility(Scorer *scorer);

#endif
