/* Turning gradients into changes of weights. */
#ifndef MDRIFT_CORE_OPTIMIZER_H
#define MDRIFT_CORE_OPTIMIZER_H

#include "core/kernels.h"

typedef enum OptimizerKind {
    OPTIMIZER_SGD,
    OPTIMIZER_ADAM,
    OPTIMIZER_LAZY_ADAM /* leaves alone the weights of features that a batch lacks */
} OptimizerKind;

typedef struct Optimizer {
    OptimizerKind kind;
    uint64_t steps;
    AdamStep step; /* of SGD, only the rate */
} Optimizer;

/* An array of weights and what the optimiser remembers of them. */
typedef struct Parameters {
    float *value;
    float *mean;
    float *variance;
} Parameters;

Parameters optimizer_track(const Optimizer *optimizer, float *values, size_t count);

/* Begin the next step at this learning rate. */
void optimizer_advance(Optimizer *optimizer, double rate);

/* Update the weights from `at` on by gradient[count]. Safe in a worker thread. */
void optimizer_apply(const Optimizer *optimizer, const Parameters *parameters, size_t at,
                     const float *gradient, size_t count);

#endif
