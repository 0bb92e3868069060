#include "core/adapt/evasion.h"

#include "core/conformal.h"
#include "core/kernels.h"
#include "core/logits.h"

#define STEPS 3

/* In the scaled space, where a token is 1. Long steps let the slope drown out the margin. */
#define STEP_LENGTH 0.01f

/* A Pass would do this for a batch, but needs OpenBLAS, which scoring never loads. */
float head_slope(float *slope, const Model *model, const SparseRow *row, const float *direction) {
    const Layer *layers[2 * MAX_LAYERS];
    SparseRow input[2 * MAX_LAYERS + 1] = {*row};
    SparseRow output[2 * MAX_LAYERS];
    uint32_t embedded = model->encoder.depth;
    uint32_t depth = embedded + model->head.depth;
    float sum = 0;

    for (uint32_t l = 0; l < depth; l++) {
        const Layer *layer = layers[l] =
            l < embedded ? &model->encoder.layer[l] : &model->head.layer[l - embedded];

        input[l + 1] = output[l] = sparse_row_of_all(layer->out);
        kernels->sum_rows(output[l].value, layer->bias, layer->weight, layer->out, input[l].column,
                          input[l].value, input[l].count);
        if (l + 1 == depth)
            sum = kernels->dot(output[l].value, direction, layer->out);
        else if (l + 1 != embedded) {
            input[l + 1] = sparse_row_make(layer->out);
            input[l + 1].count = kernels->keep_above(input[l + 1].column, input[l + 1].value,
                                                     output[l].value, layer->out, 0);
        }
    }
    for (uint32_t l = depth; l-- > 0;) {
        float *before = l > 0 ? MD_NEW(float, layers[l]->in) : slope;
        size_t width = layers[l]->out;

        for (uint32_t i = 0; i < input[l].count; i++)
            before[l > 0 ? input[l].column[i] : i] =
                kernels->dot(layers[l]->weight + input[l].column[i] * width, direction, width);
        direction = before;
    }
    return sum;
}

/* The outputs whose sum is the head's margin for the prediction. Returns the whole model's margin.
 */
static float choose_direction(float *direction, Scorer *scorer) {
    if (scorer->model->classes.hierarchical) {
        direction[0] = scorer_side(scorer) ? 1 : -1;
        return fabsf(scorer_logit(scorer) - verdict_cut(scorer->model));
    }
    direction[scorer_families(scorer)->best] = 1;
    direction[scorer_families(scorer)->second] = -1;
    return -scorer_nonconformity(scorer, scorer_side(scorer));
}

/*
 * Only the features that the row has may move: adding the worst of all features would turn any row.
 * Trees have no slope, so the network finds the way, and its fall is taken off the whole margin.
 */
float scorer_evasion(Scorer *scorer) {
    const Model *model = scorer->model;

    if (model->head.depth == 0)
        md_raise(FAULT_METHOD, "Train with the method auto, hcc or dream.",
                 "a model of the method \"%s\" has no classifier network to take a gradient of",
                 method_names[model->options.method]);

    SparseRow row = *scorer_scaled(scorer);
    float *direction = MD_NEW(float, class_count(&model->classes));
    float *slope = MD_NEW(float, row.count);
    float margin = choose_direction(direction, scorer);
    float before = head_slope(slope, model, &row, direction);
    float after = before;

    row.value = array_copy(row.value, row.count * sizeof(float));
    for (int step = 0; step < STEPS; step++) {
        float length = sqrtf(kernels->dot(slope, slope, row.count));

        if (!(length > 0))
            break;
        kernels->add_scaled(row.value, slope, -STEP_LENGTH / length, row.count);
        after = head_slope(slope, model, &row, direction);
    }
    return (float)(softplus(before - after - margin) - softplus(-margin));
}
