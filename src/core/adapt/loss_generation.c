#include "core/adapt/generator.h"
#include "core/logits.h"

typedef struct GenerationLoss {
    LossTerm base; /* its weight is that of telling */
    double matching_weight;
    Generator *generator;
    Pass *network;
    Pass *encoder; /* of the generated rows */
    Pass *head[2]; /* of generated rows, and of real ones */
    SparseRow *input;
    float *rows;  /* [batch][columns] */
    float *slope; /* [batch][columns] */
} GenerationLoss;

/* A generated row of the class of each real one. Returns their embeddings. */
static const float *generate(GenerationLoss *term, const Batch *batch) {
    size_t columns = term->generator->columns;

    for (size_t i = 0; i < batch->size; i++)
        generator_draw_input(&term->input[i], term->generator, batch->example[i]->class_index);

    const float *shift = pass_forward_sparse(term->network, term->input, batch->size);

    for (size_t i = 0; i < batch->size; i++)
        generator_draw_row(term->rows + i * columns, term->slope + i * columns, term->generator,
                           batch->example[i]->class_index, shift + i * columns);
    return pass_forward(term->encoder, term->rows, batch->size);
}

static double match(GenerationLoss *term, const Batch *batch, const float *generated) {
    float *gradient = pass_output_gradient(term->encoder);
    float *shift_gradient = pass_output_gradient(term->network);
    double share = term->matching_weight / batch->size;
    size_t width = batch->width;
    double loss = 0;

    for (size_t first = 0, end = 0; first < batch->size; first = end) {
        while (end < batch->size &&
               batch->example[end]->class_index == batch->example[first]->class_index)
            end++;
        for (size_t k = 0; k < width; k++) {
            double gap = 0;

            for (size_t i = first; i < end; i++)
                gap += (generated[i * width + k] - batch->embedding[i * width + k]) /
                       (double)(end - first);
            for (size_t i = first; i < end; i++)
                gradient[i * width + k] = (float)(2 * share * gap);
            loss += share * (double)(end - first) * gap * gap;
        }
    }
    pass_backward(term->encoder, shift_gradient);
    for (size_t at = 0; at < (size_t)batch->size * term->generator->columns; at++)
        shift_gradient[at] *= term->slope[at];
    pass_backward(term->network, NULL);

    /* The discriminator must not learn from this. */
    memset(gradient, 0, batch->size * width * sizeof(float));
    return loss;
}

static double tell(GenerationLoss *term, bool real, const float *embedding, float *gradient,
                   uint32_t rows) {
    const float *logit = pass_forward(term->head[real], embedding, rows);
    double loss = 0;

    for (size_t i = 0; i < rows; i++)
        loss += binary_loss(pass_output_gradient(term->head[real]) + i, logit[i], real,
                            term->base.weight / rows);
    pass_backward(term->head[real], gradient);
    return loss;
}

static double apply(LossTerm *base, const Batch *batch) {
    GenerationLoss *term = (GenerationLoss *)base;
    const float *generated = generate(term, batch);
    double loss = match(term, batch, generated);

    loss += tell(term, true, batch->embedding, batch->gradient, batch->size);
    loss += tell(term, false, generated, pass_output_gradient(term->encoder), batch->size);
    pass_backward(term->encoder, NULL);
    return loss;
}

LossTerm *loss_of_generation(Trainer *trainer, double telling_weight, double matching_weight,
                             Stack *head, Generator *generator) {
    GenerationLoss *term = MD_NEW(GenerationLoss, 1);
    size_t cells = (size_t)trainer->batch_size * generator->columns;

    *term = (GenerationLoss){.base = {.apply = apply, .weight = telling_weight},
                             .matching_weight = matching_weight,
                             .generator = generator,
                             .input = MD_NEW(SparseRow, trainer->batch_size),
                             .rows = MD_NEW(float, cells),
                             .slope = MD_NEW(float, cells)};
    term->network = trainer_add_pass(trainer, generator->network, 0);
    term->encoder = trainer_add_encoder_pass(trainer);
    for (size_t real = 0; real < 2; real++)
        term->head[real] = trainer_add_pass(trainer, head, 0);
    for (uint32_t i = 0; i < trainer->batch_size; i++)
        term->input[i] = sparse_row_make(GENERATOR_NOISE + 1);
    return &term->base;
}
