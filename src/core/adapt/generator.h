/*
 * A generator of scaled rows for each class, and its training against a discriminator, after MalCL.
 *
 * A row is drawn from the class's own statistics, column by column, and a network shifts each draw.
 * So the generator starts with independent columns, and has only their dependence to learn.
 */
#ifndef MDRIFT_CORE_ADAPT_GENERATOR_H
#define MDRIFT_CORE_ADAPT_GENERATOR_H

#include "core/losses.h"

#define GENERATOR_NOISE 16

typedef struct Generator {
    Stack *network; /* from the noise and a unit for each class to a shift for each column */
    uint32_t columns;
    uint32_t centred;
    float **base; /* [classes][columns] a centred column's mean, another's log odds of presence */
    float **size; /* [classes][columns] its standard deviation, or its mean where present */
    Rng rng;
} Generator;

/* For the classes that have training examples. The network is the caller's to supply. */
Generator generator_make(const Dataset *dataset, uint32_t centred, Stack *network, Rng rng);

/* Draw the network's input for a row. `out` has room for GENERATOR_NOISE + 1. */
void generator_draw_input(SparseRow *out, Generator *generator, uint32_t class_index);

/*
 * Draw row[columns] from the network's output. If `slope` is not NULL, presence is a matter of
 * degree, and it receives the slope of each value in its shift.
 */
void generator_draw_row(float *row, float *slope, Generator *generator, uint32_t class_index,
                        const float *shift);

/*
 * The trainer's encoder and `head` learn to tell real rows from generated ones. The generator
 * learns to match the mean embedding of each run of rows of one class. Neither gets the other's
 * gradient.
 */
LossTerm *loss_of_generation(Trainer *trainer, double telling_weight, double matching_weight,
                             Stack *head, Generator *generator);

Generator *generator_train(const Model *model, const Dataset *dataset, Rng rng);

#endif
