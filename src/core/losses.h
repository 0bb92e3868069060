/* The loss terms. Each lives in a loss_*.c of its own; docs/methods.md has the equations. */
#ifndef MDRIFT_CORE_LOSSES_H
#define MDRIFT_CORE_LOSSES_H

#include "core/trainer.h"

/* CADE's contrast between each row and its partner. */
LossTerm *loss_of_pairs(const Trainer *trainer, double weight, double margin);

/* Hierarchical contrast between each row and the rest of its batch. */
LossTerm *loss_of_hierarchy(const Trainer *trainer, double weight, double margin);

/* Mean squared error of a decoder that restores the input. */
LossTerm *loss_of_reconstruction(Trainer *trainer, double weight, Stack *decoder);

/*
 * Cross-entropy of a head. In a hierarchical model, output 0 is the logit of malware. A head with
 * an output for every class also learns the families, with `family_share` of the weight.
 */
LossTerm *loss_of_classifier(Trainer *trainer, double weight, Stack *head, float dropout,
                             double family_share);

#endif
