/* The loss terms that read a batch's unlabelled rows. docs/adaptation.md describes the methods. */
#ifndef MDRIFT_CORE_ADAPT_TERMS_H
#define MDRIFT_CORE_ADAPT_TERMS_H

#include "core/losses.h"

/* Each batch of `labelled`, followed by `count` of the dataset's unlabelled examples at random. */
Sampler *sampler_with_unlabelled(Sampler *labelled, const Dataset *dataset, uint32_t count,
                                 Rng rng);

/* `contrast` over the whole batch, an unlabelled row being of the class of the nearest centre. */
LossTerm *loss_of_nearest_centre(const Trainer *trainer, LossTerm *contrast, const float *centres);

/* The squared error, on the labelled rows, of a ridge regression fitted to the guessed sides. */
LossTerm *loss_of_cycle(const Trainer *trainer, double weight);

/*
 * A head learns to tell old rows from unlabelled and newly labelled ones, and the encoder learns to
 * fool it. Neither gets the other's gradient.
 */
LossTerm *loss_of_domain(Trainer *trainer, double telling_weight, double fooling_weight,
                         Stack *head);

#endif
