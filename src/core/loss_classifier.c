/* Cross-entropy of the verdict, and of the family among rows that are not benign. */
#include "core/logits.h"
#include "core/losses.h"

typedef struct ClassifierLoss {
    LossTerm base;
    const Classes *classes;
    Pass *head;
    double family_share;
} ClassifierLoss;

static double family_loss(float *gradient, const float *logits, uint32_t count, uint32_t truth,
                          double share) {
    double loss = softmax(gradient, logits, count) - logits[truth];

    gradient[truth] -= 1;
    for (uint32_t i = 0; i < count; i++)
        gradient[i] *= (float)share;
    return share * loss;
}

static double apply(LossTerm *base, const Batch *batch) {
    const ClassifierLoss *term = (const ClassifierLoss *)base;
    const Classes *classes = term->classes;
    uint32_t outputs = stack_outputs(term->head->stack);
    uint32_t first = first_family(classes);
    const float *logits = pass_forward(term->head, batch->embedding, batch->size);
    float *gradient = pass_output_gradient(term->head);
    double share = base->weight / batch->size;
    double loss = 0;

    for (size_t i = 0; i < batch->size; i++, logits += outputs, gradient += outputs) {
        uint32_t truth = batch->example[i]->class_index;

        if (classes->hierarchical)
            loss += binary_loss(gradient, logits[0], truth >= first, share);
        if (outputs == class_count(classes) && truth >= first)
            loss += family_loss(gradient + first, logits + first, outputs - first, truth - first,
                                share * term->family_share);
    }
    pass_backward(term->head, batch->gradient);
    return loss;
}

LossTerm *loss_of_classifier(Trainer *trainer, double weight, Stack *head, float dropout,
                             double family_share) {
    ClassifierLoss *term = MD_NEW(ClassifierLoss, 1);

    *term = (ClassifierLoss){{.apply = apply, .weight = weight},
                             trainer->dataset->classes,
                             trainer_add_pass(trainer, head, dropout),
                             family_share};
    return &term->base;
}
