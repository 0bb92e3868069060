#include "core/optimizer.h"

#include <math.h>

#define ADAM_EPSILON 1e-8

Parameters optimizer_track(const Optimizer *optimizer, float *values, size_t count) {
    size_t moments = optimizer->kind == OPTIMIZER_SGD ? 0 : count;

    return (Parameters){values, MD_NEW(float, moments), MD_NEW(float, moments)};
}

void optimizer_advance(Optimizer *optimizer, double rate) {
    double steps = (double)++optimizer->steps;
    double first = 1 - pow(ADAM_BETA1, steps);
    double second = sqrt(1 - pow(ADAM_BETA2, steps));

    if (optimizer->kind == OPTIMIZER_SGD)
        optimizer->step.rate = (float)rate;
    else
        optimizer->step = (AdamStep){.rate = (float)(rate * second / first),
                                     .epsilon = (float)(ADAM_EPSILON * second)};
}

void optimizer_apply(const Optimizer *optimizer, const Parameters *parameters, size_t at,
                     const float *gradient, size_t count) {
    if (optimizer->kind == OPTIMIZER_SGD)
        kernels->add_scaled(parameters->value + at, gradient, -optimizer->step.rate, count);
    else
        kernels->adam(parameters->value + at, parameters->mean + at, parameters->variance + at,
                      gradient, count, optimizer->step);
}
