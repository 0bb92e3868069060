/* A batch's way through a stack, forward and backward. Rows are shared among the team's threads. */
#ifndef MDRIFT_CORE_PASS_H
#define MDRIFT_CORE_PASS_H

#include "core/stack.h"

typedef struct Pass {
    const Stack *stack;
    float dropout; /* of hidden units */
    Rng rng;
    struct Pass *next; /* another pass through the same stack */

    /* The batch: one of the two inputs is set. No rows means that this step did not use the pass.
     */
    uint32_t rows;
    const float *dense;      /* [rows][inputs] */
    const SparseRow *sparse; /* [rows] */
    float *input_gradient;

    float *output[MAX_LAYERS];   /* [rows][out], after ReLU and dropout */
    float *gradient[MAX_LAYERS]; /* [rows][out], of the loss, before ReLU */
} Pass;

Pass *pass_create(const Stack *stack, uint32_t most_rows, float dropout, uint64_t seed);

/* Both return the outputs, and zero their gradient. The input must last until the update. */
const float *pass_forward(Pass *pass, const float *input, uint32_t rows);
const float *pass_forward_sparse(Pass *pass, const SparseRow *input, uint32_t rows);

/* Where loss terms add the gradient of the outputs. */
static inline float *pass_output_gradient(const Pass *pass) {
    return pass->gradient[pass->stack->depth - 1];
}

/* Carry that gradient back, and add the inputs' to input_gradient unless it is NULL. */
void pass_backward(Pass *pass, float *input_gradient);

#endif
