#include "core/adapt/dream.h"
#include "core/logits.h"

typedef struct BehaviourLoss {
    LossTerm base;
    const Behaviours *behaviours;
} BehaviourLoss;

static double apply(LossTerm *base, const Batch *batch) {
    const Behaviours *behaviours = ((const BehaviourLoss *)base)->behaviours;
    size_t count = behaviours->count;
    double loss = 0;

    for (size_t i = 0; i < batch->size; i++) {
        const char *answer = behaviours->answer + batch->example[i]->class_index * count;

        for (size_t k = 0; k < count; k++) {
            float gradient;

            if (answer[k] == ANSWER_UNKNOWN)
                continue;
            loss +=
                binary_loss(&gradient, batch->embedding[i * batch->width + k],
                            answer[k] == ANSWER_YES, base->weight / (double)(batch->size * count));
            batch->gradient[i * batch->width + k] += gradient;
        }
    }
    return loss;
}

LossTerm *loss_of_behaviours(double weight, const Behaviours *behaviours) {
    BehaviourLoss *term = MD_NEW(BehaviourLoss, 1);

    *term = (BehaviourLoss){{.apply = apply, .weight = weight}, behaviours};
    return &term->base;
}
