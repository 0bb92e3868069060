#include "core/adapt/adapt.h"

#include <string.h>

#include "core/adapt/pool.h"
#include "core/adapt/terms.h"
#include "core/blend.h"
#include "core/fit.h"
#include "core/recipe.h"

#define DOMAIN_HEAD_WIDTH 64

/* Of the classifier's weight. The adversary's is the published one. */
#define ADVERSARY_SHARE 0.1
#define CYCLE_SHARE 0.5

static LossTerm *term_of(Trainer *trainer, const Model *teacher, Dataset *dataset, Rng *rng) {
    const Options *options = &teacher->options;
    Adaptation adaptation = adaptation_of(options);
    double weight = options->adapt_weight;

    if (adaptation == ADAPT_CONTRASTIVE)
        return loss_of_nearest_centre(
            trainer, loss_of_hierarchy(trainer, weight * options->contrast_weight, options->margin),
            teacher->centroids.centre);
    if (adaptation == ADAPT_CYCLE) {
        Scorer *scorer = scorer_create(teacher);

        for (uint32_t i = 0; i < dataset->unlabelled_count; i++)
            guess_class(&dataset->unlabelled[i], scorer, dataset);
        return loss_of_cycle(trainer, weight * CYCLE_SHARE * options->classifier_weight);
    }

    Stack *head = MD_NEW(Stack, 1);

    stack_create(head, (uint32_t[]){embedding_width(teacher), DOMAIN_HEAD_WIDTH, 1}, 2, rng);
    return loss_of_domain(trainer, options->classifier_weight,
                          weight * ADVERSARY_SHARE * options->classifier_weight, head);
}

/* These methods change the network alone. */
static void align(Model *model, Dataset *dataset, const Model *teacher) {
    uint32_t unlabelled = model->options.batch_size / 2;
    Training training = recipe_prepare_network(model, dataset, teacher, unlabelled);
    Rng rng = model_stream(model, STREAM_ADAPTATION);

    trainer_add_term(training.trainer, term_of(training.trainer, teacher, dataset, &rng));
    trainer_run(&model->curve, training.trainer,
                sampler_with_unlabelled(training.sampler, dataset, unlabelled, rng),
                training.schedule);
}

/* Features that only unlabelled rows have still have their random first weights. */
static void silence_untrained(Layer *layer, const Dataset *dataset) {
    bool *trained = MD_NEW(bool, layer->in);

    for (const Example *e = dataset->examples; e < dataset->examples + dataset->training_count; e++)
        for (uint32_t i = 0; i < e->row.count; i++)
            trained[e->row.column[i]] = true;
    for (size_t column = 0; column < layer->in; column++)
        if (!trained[column])
            memset(layer->weight + column * layer->out, 0, layer->out * sizeof(float));
}

void adapt_model(Model *model, Dataset *dataset) {
    Model teacher = *model;

    if (model->history.generation == 0)
        silence_untrained(&teacher.encoder.layer[0], dataset);
    if (adaptation_of(&model->options) == ADAPT_SELF_TRAINING)
        self_train(model, dataset, &teacher);
    else
        align(model, dataset, &teacher);

    /* Losses with other terms or rows cannot be compared with those of the labels. */
    model->curve = teacher.curve;
    centroids_learn(model, dataset);
    if (model_blends(model))
        blend_learn(model, dataset);
}
