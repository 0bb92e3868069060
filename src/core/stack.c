#include "core/stack.h"

#include <math.h>

#include "core/arrays.h"
#include "core/kernels.h"

size_t stack_parameters(const Stack *stack) {
    size_t count = 0;

    for (const Layer *layer = stack->layer; layer < stack->layer + stack->depth; layer++)
        count += ((size_t)layer->in + 1) * layer->out;
    return count;
}

void stack_create(Stack *out, const uint32_t *widths, uint32_t depth, Rng *rng) {
    out->depth = depth;
    for (uint32_t l = 0; l < depth; l++) {
        size_t count = (size_t)widths[l] * widths[l + 1];
        double limit = sqrt(6.0 / (widths[l] + widths[l + 1]));
        float *weight = MD_NEW(float, count);

        md_check_interrupts();
        for (size_t i = 0; i < count; i++)
            weight[i] = (float)((2 * rng_uniform(rng) - 1) * limit);
        out->layer[l] = (Layer){widths[l], widths[l + 1], weight, MD_NEW(float, widths[l + 1])};
    }
}

static void inherit_row(float *row, uint32_t width, const float *source, const uint32_t *map) {
    for (uint32_t i = 0; i < width; i++) {
        uint32_t from = map ? map[i] : i;

        row[i] = source && from != MD_NONE ? source[from] : 0;
    }
}

void stack_inherit(Stack *stack, const Stack *start, const uint32_t *input_map,
                   const uint32_t *output_map) {
    for (uint32_t l = 0; l < stack->depth; l++) {
        Layer *layer = &stack->layer[l];
        const Layer *source = &start->layer[l];
        const uint32_t *outputs = l + 1 == stack->depth ? output_map : NULL;

        for (uint32_t i = 0; i < layer->in; i++) {
            uint32_t from = l == 0 && input_map ? input_map[i] : i;

            inherit_row(layer->weight + (size_t)i * layer->out, layer->out,
                        from == MD_NONE ? NULL : source->weight + (size_t)from * source->out,
                        outputs);
        }
        inherit_row(layer->bias, layer->out, source->bias, outputs);
    }
}

Stack stack_copy(const Stack *stack) {
    Stack copy = *stack;

    for (Layer *layer = copy.layer; layer < copy.layer + copy.depth; layer++) {
        layer->weight = array_copy(layer->weight, (size_t)layer->in * layer->out * sizeof(float));
        layer->bias = array_copy(layer->bias, layer->out * sizeof(float));
    }
    return copy;
}

/* A smaller layer takes little time anyway, and a narrower one would be mostly padding. */
static bool worth_packing(const Layer *layer) {
    return (size_t)layer->in * layer->out >= 8192 && layer->out >= PACKED_BLOCK;
}

void stack_round(Stack *stack) {
    for (uint32_t l = 0; l < stack->depth; l++)
        if (worth_packing(&stack->layer[l]))
            matrix_round(stack->layer[l].weight, stack->layer[l].in, stack->layer[l].out);
}

StackScratch stack_scratch_make(const Stack *stack) {
    StackScratch scratch = {0};
    uint32_t widest = 0;

    for (uint32_t l = 0; l < stack->depth; l++) {
        const Layer *layer = &stack->layer[l];

        scratch.weights[l] = worth_packing(layer)
                                 ? matrix_make(layer->weight, layer->in, layer->out)
                                 : (Matrix){.values = layer->weight, .width = layer->out};
        widest = MD_MAX(widest, layer->out);
    }
    scratch.hidden = MD_NEW(float, widest);
    scratch.active = sparse_row_make(widest);
    return scratch;
}

static void add_to_layer(float *sums, void *weights, const SparseRow *row) {
    matrix_add(sums, weights, row);
}

void stack_apply_near(float *out, const Stack *stack, const SparseRow *input, Anchor *anchor,
                      StackScratch *scratch) {
    SparseRow *active = &scratch->active;

    for (uint32_t l = 0; l < stack->depth; l++) {
        const Layer *layer = &stack->layer[l];
        bool last = l + 1 == stack->depth;
        float *sums = memcpy(last ? out : scratch->hidden, layer->bias, layer->out * sizeof(float));

        if (l == 0 && anchor)
            anchor_add(sums, layer->out, anchor, LINEAR_FIRST_LAYER, add_to_layer,
                       scratch->weights);
        else
            matrix_add(sums, &scratch->weights[l], l == 0 ? input : active);
        if (!last)
            active->count = kernels->keep_above(active->column, active->value, sums, layer->out, 0);
    }
}

void require_converged(const float *values, size_t count, const char *what) {
    for (size_t i = 0; i < count; i++)
        if (!isfinite(values[i]))
            md_raise(FAULT_DIVERGED, "Lower the option \"learning_rate\".",
                     "training diverged: %s is NaN or infinite", what);
}

void stack_codec(Codec *codec, Stack *stack, uint32_t inputs) {
    codec_count(codec, &stack->depth, MAX_LAYERS, "network");
    for (Layer *layer = stack->layer; layer < stack->layer + stack->depth; layer++) {
        layer->in = inputs;
        CODEC_VALUE(codec, layer->out);
        codec_require(codec, layer->in > 0 && layer->out > 0, "network");
        codec_floats(codec, &layer->weight, (size_t)layer->in * layer->out, "weights");
        codec_floats(codec, &layer->bias, layer->out, "weights");
        inputs = layer->out;
    }
}
