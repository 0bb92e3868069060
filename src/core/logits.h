/* Between logits and probabilities, without overflow. */
#ifndef MDRIFT_CORE_LOGITS_H
#define MDRIFT_CORE_LOGITS_H

#include <math.h>

#include "core/arrays.h"

static inline double sigmoid(double logit) {
    return 1 / (1 + exp(-logit));
}

/* log(1 + e^x): the cross-entropy of a prediction whose logit against the truth is x. */
static inline double softplus(double x) {
    return fmax(x, 0) + log1p(exp(-fabs(x)));
}

/* Gradients of rows this well fitted would only turn into slow denormal numbers. */
#define NEGLIGIBLE_ERROR 1e-15

/* `share` times the cross-entropy of a logit, and its gradient. */
static inline double binary_loss(float *gradient, float logit, bool truth, double share) {
    double error = sigmoid(logit) - truth;

    *gradient = fabs(error) < NEGLIGIBLE_ERROR ? 0 : (float)(share * error);
    return share * softplus(truth ? -logit : logit);
}

/*
 * Write the probabilities of at least one logit, which `out` may overlap, and return the log of
 * the sum of their exponentials. Hopeless classes get 0, never a denormal number.
 */
static inline double softmax(float *out, const float *logits, uint32_t count) {
    float largest = logits[index_of_largest(logits, count)];
    float sum = 0;

    for (uint32_t i = 0; i < count; i++) {
        float gap = logits[i] - largest;

        out[i] = gap < -40 ? 0 : expf(gap);
        sum += out[i];
    }
    for (uint32_t i = 0; i < count; i++)
        out[i] /= sum;
    return largest + log((double)sum);
}

#endif
