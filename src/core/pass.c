#include "core/pass.h"

#include <string.h>

#include "core/blas.h"
#include "core/kernels.h"
#include "core/threads.h"

Pass *pass_create(const Stack *stack, uint32_t most_rows, float dropout, uint64_t seed) {
    Pass *pass = MD_NEW(Pass, 1);

    blas_load();
    *pass = (Pass){.stack = stack, .dropout = dropout, .rng = {seed}};
    for (uint32_t l = 0; l < stack->depth; l++) {
        pass->output[l] = MD_NEW(float, (size_t)most_rows * stack->layer[l].out);
        pass->gradient[l] = MD_NEW(float, (size_t)most_rows * stack->layer[l].out);
    }
    return pass;
}

/* ReLU, then dropout. Each row has its own generator, so threads do not change the mask. */
static void activate(float *values, uint32_t count, float dropout, Rng rng) {
    float boost = 1 / (1 - dropout);
    uint16_t cut = (uint16_t)(dropout * 65536);
    uint64_t draws = 0;

    for (uint32_t i = 0; i < count; i++)
        values[i] = values[i] > 0 ? values[i] * boost : 0;
    for (uint32_t i = 0; cut > 0 && i < count; i++) {
        draws = i % 4 ? draws >> 16 : rng_next(&rng);
        values[i] *= (float)((uint16_t)draws >= cut);
    }
}

static void layer_forward(const Pass *pass, uint32_t l, size_t first, size_t rows) {
    const Layer *layer = &pass->stack->layer[l];
    float *out = pass->output[l] + first * layer->out;
    const float *in = l > 0 ? pass->output[l - 1] : pass->dense;

    if (in) {
        for (size_t r = 0; r < rows; r++)
            memcpy(out + r * layer->out, layer->bias, layer->out * sizeof(float));
        blas_multiply(out, rows, layer->out, layer->in,
                      (Operand){in + first * layer->in, layer->in, false},
                      (Operand){layer->weight, layer->out, false}, 1);
    } else
        for (size_t r = 0; r < rows; r++) {
            const SparseRow *row = &pass->sparse[first + r];

            kernels->sum_rows(out + r * layer->out, layer->bias, layer->weight, layer->out,
                              row->column, row->value, row->count);
        }
    for (size_t r = 0; l + 1 < pass->stack->depth && r < rows; r++)
        activate(out + r * layer->out, layer->out, pass->dropout,
                 rng_stream(pass->rng.state, (first + r) * MAX_LAYERS + l));
}

static void forward_share(void *state, uint32_t part, uint32_t parts) {
    const Pass *pass = state;
    size_t first = share_start(pass->rows, part, parts);
    size_t rows = share_start(pass->rows, part + 1, parts) - first;
    size_t outputs = stack_outputs(pass->stack);

    for (uint32_t l = 0; rows > 0 && l < pass->stack->depth; l++)
        layer_forward(pass, l, first, rows);
    memset(pass_output_gradient(pass) + first * outputs, 0, rows * outputs * sizeof(float));
}

static const float *forward(Pass *pass, const float *dense, const SparseRow *sparse,
                            uint32_t rows) {
    pass->dense = dense;
    pass->sparse = sparse;
    pass->rows = rows;
    rng_next(&pass->rng);
    team_run(forward_share, pass);
    return pass->output[pass->stack->depth - 1];
}

const float *pass_forward(Pass *pass, const float *input, uint32_t rows) {
    return forward(pass, input, NULL, rows);
}

const float *pass_forward_sparse(Pass *pass, const SparseRow *input, uint32_t rows) {
    return forward(pass, NULL, input, rows);
}

static void activate_backward(float *restrict gradient, const float *restrict activation,
                              size_t count, float dropout) {
    float boost = 1 / (1 - dropout);

    for (size_t i = 0; i < count; i++) {
        float passed = gradient[i] * boost;

        gradient[i] = activation[i] > 0 ? passed : 0;
    }
}

static void layer_backward(const Pass *pass, uint32_t l, size_t first, size_t rows) {
    const Layer *layer = &pass->stack->layer[l];
    float *before = (l > 0 ? pass->gradient[l - 1] : pass->input_gradient) + first * layer->in;

    blas_multiply(before, rows, layer->in, layer->out,
                  (Operand){pass->gradient[l] + first * layer->out, layer->out, false},
                  (Operand){layer->weight, layer->out, true}, l > 0 ? 0 : 1);
    if (l > 0)
        activate_backward(before, pass->output[l - 1] + first * layer->in, rows * layer->in,
                          pass->dropout);
}

static void backward_share(void *state, uint32_t part, uint32_t parts) {
    const Pass *pass = state;
    size_t first = share_start(pass->rows, part, parts);
    size_t rows = share_start(pass->rows, part + 1, parts) - first;

    for (uint32_t l = pass->stack->depth; rows > 0 && l-- > (pass->input_gradient ? 0 : 1);)
        layer_backward(pass, l, first, rows);
}

void pass_backward(Pass *pass, float *input_gradient) {
    pass->input_gradient = input_gradient;
    team_run(backward_share, pass);
}
