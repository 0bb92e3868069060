/* The mean squared error of a decoder against the input before dropout. */
#include <string.h>

#include "core/losses.h"

typedef struct ReconstructionLoss {
    LossTerm base;
    Pass *decoder;
    float *target;
    float *embedding; /* of the batch's distinct rows */
    float *gradient;
} ReconstructionLoss;

static double apply(LossTerm *base, const Batch *batch) {
    ReconstructionLoss *term = (ReconstructionLoss *)base;
    size_t columns = stack_outputs(term->decoder->stack);
    const Twins *twins = batch->twins;

    rows_copy_from(term->embedding, twins->first, batch->embedding, twins->count, batch->width);

    const float *restored = pass_forward(term->decoder, term->embedding, twins->count);
    float *gradient = pass_output_gradient(term->decoder);
    double loss = 0;

    for (size_t i = 0; i < twins->count; i++, restored += columns, gradient += columns) {
        double share = base->weight * twins->repeats[i] / ((double)batch->size * (double)columns);

        memset(term->target, 0, columns * sizeof(float));
        sparse_row_scatter(term->target, &twins->distinct[i]->row);
        loss += share * kernels->squared_distance(restored, term->target, columns);
        kernels->add_scaled(gradient, restored, (float)(2 * share), columns);
        kernels->add_scaled(gradient, term->target, (float)(-2 * share), columns);
    }
    memset(term->gradient, 0, (size_t)twins->count * batch->width * sizeof(float));
    pass_backward(term->decoder, term->gradient);
    rows_add_to(batch->gradient, twins->first, term->gradient, twins->count, batch->width);
    return loss;
}

LossTerm *loss_of_reconstruction(Trainer *trainer, double weight, Stack *decoder) {
    ReconstructionLoss *term = MD_NEW(ReconstructionLoss, 1);
    size_t size = (size_t)trainer->batch_size * stack_inputs(decoder);

    *term = (ReconstructionLoss){{.apply = apply, .weight = weight},
                                 trainer_add_pass(trainer, decoder, 0),
                                 MD_NEW(float, stack_outputs(decoder)),
                                 MD_NEW(float, size),
                                 MD_NEW(float, size)};
    return &term->base;
}
