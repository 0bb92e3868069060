#include "core/adapt/dream.h"
#include "core/logits.h"

typedef struct AgreementLoss {
    LossTerm base;
    const Classes *classes;
    Pass *head;
    Pass *decoder;
    Pass *encoder_again;
    Pass *head_again;
} AgreementLoss;

double disagreement(float *own_gradient, float *other_gradient, const float *own,
                    const float *other, const Classes *classes) {
    uint32_t first = first_family(classes);
    uint32_t end = class_count(classes);
    double malware = first ? sigmoid(own[0]) : 1;
    double total = softmax(other_gradient + first, other + first, end - first);
    double among_families = 0;

    /* The gradients hold the probabilities until they are known. */
    softmax(own_gradient + first, own + first, end - first);
    for (uint32_t c = first; c < end; c++)
        among_families += own_gradient[c] * (total - other[c]);
    for (uint32_t c = first; c < end; c++) {
        other_gradient[c] = (float)(malware * (other_gradient[c] - own_gradient[c]));
        own_gradient[c] *= (float)(malware * (total - other[c] - among_families));
    }
    if (!first)
        return among_families;
    own_gradient[0] = (float)(malware * (1 - malware) * (among_families - other[0]));
    other_gradient[0] = (float)(sigmoid(other[0]) - malware);
    return malware * (softplus(-other[0]) + among_families) + sigmoid(-own[0]) * softplus(other[0]);
}

static float scaled(float gradient, double share) {
    return fabsf(gradient) < NEGLIGIBLE_ERROR ? 0 : (float)(share * gradient);
}

static double apply(LossTerm *base, const Batch *batch) {
    const AgreementLoss *term = (const AgreementLoss *)base;
    size_t classes = class_count(term->classes);
    const float *own = pass_forward(term->head, batch->embedding, batch->size);
    const float *restored = pass_forward(term->decoder, batch->embedding, batch->size);
    const float *other = pass_forward(
        term->head_again, pass_forward(term->encoder_again, restored, batch->size), batch->size);
    float *own_gradient = pass_output_gradient(term->head);
    float *other_gradient = pass_output_gradient(term->head_again);
    double share = base->weight / batch->size;
    double loss = 0;

    for (size_t at = 0; at < batch->size * classes; at += classes)
        loss += disagreement(own_gradient + at, other_gradient + at, own + at, other + at,
                             term->classes);
    for (size_t at = 0; at < batch->size * classes; at++) {
        own_gradient[at] = scaled(own_gradient[at], share);
        other_gradient[at] = scaled(other_gradient[at], share);
    }
    pass_backward(term->head, batch->gradient);
    pass_backward(term->head_again, pass_output_gradient(term->encoder_again));
    pass_backward(term->encoder_again, pass_output_gradient(term->decoder));
    pass_backward(term->decoder, batch->gradient);
    return share * loss;
}

LossTerm *loss_of_agreement(Trainer *trainer, double weight, Stack *decoder, Stack *head) {
    AgreementLoss *term = MD_NEW(AgreementLoss, 1);

    term->base = (LossTerm){.apply = apply, .weight = weight};
    term->classes = trainer->dataset->classes;
    term->head = trainer_add_pass(trainer, head, 0);
    term->decoder = trainer_add_pass(trainer, decoder, 0);
    term->encoder_again = trainer_add_encoder_pass(trainer);
    term->head_again = trainer_add_pass(trainer, head, 0);
    return &term->base;
}
