/* A stack of dense layers with ReLU between them: an encoder, a head or a decoder. */
#ifndef MDRIFT_CORE_STACK_H
#define MDRIFT_CORE_STACK_H

#include "core/anchor.h"
#include "core/options.h"
#include "core/packed.h"
#include "core/rng.h"
#include "core/row.h"

#define MAX_LAYERS (MAX_HIDDEN_LAYERS + 1)

typedef struct Layer {
    uint32_t in;
    uint32_t out;
    float *weight; /* [in][out], so that an input of zero skips a whole row */
    float *bias;   /* [out] */
} Layer;

/* A zeroed Stack has no layers: the model lacks this part. */
typedef struct Stack {
    uint32_t depth;
    Layer layer[MAX_LAYERS];
} Stack;

/* Working space for running one row through a stack. */
typedef struct StackScratch {
    Matrix weights[MAX_LAYERS];
    float *hidden;
    SparseRow active;
} StackScratch;

static inline uint32_t stack_inputs(const Stack *stack) {
    return stack->layer[0].in;
}

static inline uint32_t stack_outputs(const Stack *stack) {
    return stack->depth ? stack->layer[stack->depth - 1].out : 0;
}

size_t stack_parameters(const Stack *stack);

/* Glorot-uniform weights. widths[depth + 1] starts with the input's. */
void stack_create(Stack *out, const uint32_t *widths, uint32_t depth, Rng *rng);

/*
 * Take over the weights of a stack with the same hidden widths. Each map gives, for every input or
 * output, the start's own or MD_NONE; a NULL map keeps the places. What is new starts at zero.
 */
void stack_inherit(Stack *stack, const Stack *start, const uint32_t *input_map,
                   const uint32_t *output_map);

Stack stack_copy(const Stack *stack);

/* Round the weights of large layers for packing (packed.h). */
void stack_round(Stack *stack);

/* It holds a copy of weights, so it is for a stack whose training is over. */
StackScratch stack_scratch_make(const Stack *stack);

/* out[outputs] for one row, which the anchor has approached unless that is NULL. */
void stack_apply_near(float *out, const Stack *stack, const SparseRow *input, Anchor *anchor,
                      StackScratch *scratch);

static inline void stack_apply(float *out, const Stack *stack, const SparseRow *input,
                               StackScratch *scratch) {
    stack_apply_near(out, stack, input, NULL, scratch);
}

/* Raise FAULT_DIVERGED unless all are finite. `what` is "a weight" or the like. */
void require_converged(const float *values, size_t count, const char *what);

/* A present stack must take this many inputs. */
void stack_codec(Codec *codec, Stack *stack, uint32_t inputs);

#endif
