/* The mean squared error of a decoder against the input before dropout. */
#include <string.h>

#include "core/losses.h"

typedef struct ReconstructionLoss {
    LossTerm base;
    Pass *decoder;
    float *target;
} ReconstructionLoss;

static double apply(LossTerm *base, const Batch *batch) {
    ReconstructionLoss *term = (ReconstructionLoss *)base;
    size_t columns = stack_outputs(term->decoder->stack);
    const float *restored = pass_forward(term->decoder, batch->embedding, batch->size);
    float *gradient = pass_output_gradient(term->decoder);
    double share = base->weight / ((double)batch->size * (double)columns);
    double loss = 0;

    for (size_t i = 0; i < batch->size; i++, restored += columns, gradient += columns) {
        memset(term->target, 0, columns * sizeof(float));
        sparse_row_scatter(term->target, &batch->example[i]->row);
        loss += kernels->squared_distance(restored, term->target, columns);
        kernels->add_scaled(gradient, restored, (float)(2 * share), columns);
        kernels->add_scaled(gradient, term->target, (float)(-2 * share), columns);
    }
    pass_backward(term->decoder, batch->gradient);
    return share * loss;
}

LossTerm *loss_of_reconstruction(Trainer *trainer, double weight, Stack *decoder) {
    ReconstructionLoss *term = MD_NEW(ReconstructionLoss, 1);

    *term = (ReconstructionLoss){{.apply = apply, .weight = weight},
                                 trainer_add_pass(trainer, decoder, 0),
                                 MD_NEW(float, stack_outputs(decoder))};
    return &term->base;
}
