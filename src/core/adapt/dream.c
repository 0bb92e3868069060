#include "core/adapt/dream.h"

/* Of the classifier's weight. */
#define BEHAVIOUR_SHARE 1.0
#define AGREEMENT_SHARE 0.1

/* Working space for taking one row through the decoder and the classifier. */
typedef struct Echo {
    StackScratch decoder_scratch;
    SparseRow restored;  /* dense */
    SparseRow embedding; /* dense */
    float *head;
    float *gradient; /* [2][classes], unused */
} Echo;

void dream_add_terms(Trainer *trainer, Model *model) {
    double weight = model->options.classifier_weight;

    /* A weight of the number of columns makes the error a sum over each row. */
    trainer_add_term(trainer,
                     loss_of_reconstruction(trainer, model->vocabulary.count, &model->decoder));
    trainer_add_term(trainer, loss_of_behaviours(BEHAVIOUR_SHARE * weight, behaviours_of(model)));
    trainer_add_term(trainer, loss_of_agreement(trainer, AGREEMENT_SHARE * weight, &model->decoder,
                                                &model->head));
}

static Echo *echo_of(Scorer *scorer) {
    const Model *model = scorer->model;
    size_t classes = class_count(&model->classes);

    if (scorer->echo)
        return scorer->echo;

    void *previous = scorer_begin_part(scorer);
    Echo *echo = MD_NEW(Echo, 1);

    *echo = (Echo){stack_scratch_make(&model->decoder), sparse_row_of_all(model->vocabulary.count),
                   sparse_row_of_all(embedding_width(model)), MD_NEW(float, classes),
                   MD_NEW(float, 2 * classes)};
    scorer_end_part(scorer, previous);
    return scorer->echo = echo;
}

float dream_drift(Scorer *scorer) {
    const Model *model = scorer->model;
    const float *own = scorer_head(scorer);
    Echo *echo = echo_of(scorer);

    stack_apply(echo->restored.value, &model->decoder, &scorer->embedding, &echo->decoder_scratch);
    stack_apply(echo->embedding.value, &model->encoder, &echo->restored, &scorer->encoder_scratch);
    stack_apply(echo->head, &model->head, &echo->embedding, &scorer->head_scratch);
    return (float)disagreement(echo->gradient, echo->gradient + class_count(&model->classes), own,
                               echo->head, &model->classes);
}
