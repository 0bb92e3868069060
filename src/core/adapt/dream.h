/*
 * The method "dream", after DREAM (CCS 2025): a classifier and an autoencoder that share an encoder
 * and are trained together. A row drifts when the classifier is unsure of it, or sees something
 * else in its reconstruction.
 */
#ifndef MDRIFT_CORE_ADAPT_DREAM_H
#define MDRIFT_CORE_ADAPT_DREAM_H

#include "core/adapt/behaviours.h"
#include "core/losses.h"
#include "core/scorer.h"

/* Cross-entropy of the embedding's first units, on the behaviours that are known of a row's class.
 */
LossTerm *loss_of_behaviours(double weight, const Behaviours *behaviours);

/* The mean disagreement between the head on a row and on its reconstruction. */
LossTerm *loss_of_agreement(Trainer *trainer, double weight, Stack *decoder, Stack *head);

/*
 * The cross-entropy between the classes that two outputs of a head predict: the entropy of `own`
 * plus its divergence from `other`. Writes the gradient of each; all are [classes].
 */
double disagreement(float *own_gradient, float *other_gradient, const float *own,
                    const float *other, const Classes *classes);

/* Add what the method trains besides contrast and classification. */
void dream_add_terms(Trainer *trainer, Model *model);

float dream_drift(Scorer *scorer);

#endif
