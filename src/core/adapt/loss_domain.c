/*
 * Adversarial domain adaptation. The two domains weigh the same in a batch. The encoder lowers the
 * loss of the opposite answers: raising that of the true ones would have no end.
 */
#include "core/adapt/terms.h"
#include "core/logits.h"

typedef struct DomainLoss {
    LossTerm base; /* its weight is that of telling */
    double fooling_weight;
    Pass *head;
} DomainLoss;

static bool is_new(const Batch *batch, size_t row) {
    return row >= batch->size || batch->example[row]->age == 0;
}

static double answer_loss(Pass *head, const Batch *batch, const float *logit, bool truthful,
                          double weight) {
    uint32_t count[2] = {0};
    double loss = 0;

    for (size_t i = 0; i < head->rows; i++)
        count[is_new(batch, i)]++;
    for (size_t i = 0; i < head->rows; i++)
        loss += binary_loss(pass_output_gradient(head) + i, logit[i], is_new(batch, i) == truthful,
                            weight / (2.0 * count[is_new(batch, i)]));
    pass_backward(head, truthful ? NULL : batch->gradient);
    return loss;
}

/* The head's update reads the gradients of its last way back. */
static double apply(LossTerm *base, const Batch *batch) {
    const DomainLoss *term = (const DomainLoss *)base;
    const float *logit =
        pass_forward(term->head, batch->embedding, batch->size + batch->unlabelled);
    double loss = answer_loss(term->head, batch, logit, false, term->fooling_weight);

    return loss + answer_loss(term->head, batch, logit, true, base->weight);
}

LossTerm *loss_of_domain(Trainer *trainer, double telling_weight, double fooling_weight,
                         Stack *head) {
    DomainLoss *term = MD_NEW(DomainLoss, 1);

    *term = (DomainLoss){{.apply = apply, .weight = telling_weight},
                         fooling_weight,
                         trainer_add_pass(trainer, head, 0)};
    return &term->base;
}
