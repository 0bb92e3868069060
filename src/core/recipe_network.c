/* The networks of the methods: their shapes, samplers, loss terms and schedules. */
#include <math.h>
#include <string.h>

#include "core/adapt/dream.h"
#include "core/losses.h"
#include "core/recipe.h"

#define HCC_HEAD_WIDTH 100
#define HCC_HEAD_DROPOUT 0.2f
#define HCC_RATE_DECAY 0.95

/* The published warm start takes 100 epochs after 250. */
#define WARM_EPOCH_SHARE 0.4

/*
 * CADE learns small families from very few distinct rows, and does much worse without those that
 * are held out. So it is calibrated when it has nearly settled, and spends its last epochs on all.
 */
#define CADE_FINISH_SHARE 0.15

#define AUTO_HEAD_WIDTH 64
#define AUTO_EPOCHS 12
#define AUTO_MIN_STEPS 600
#define AUTO_MAX_STEPS 8000
#define AUTO_MIN_WARM_STEPS 200

/* Steps over rows with more values than this cost so much that a small set gets fewer. */
#define AUTO_LONG_ROW 1000ULL

/* How often a warm start draws each new example, at the least, on average. */
#define AUTO_WARM_DRAWS 30

/* A method's widths after the input, ending with the embedding's. Returns the depth. */
static uint32_t encoder_widths(uint32_t *widths, const Model *model, const Model *start) {
    const Widths *hidden = &model->options.hidden;
    uint32_t depth = hidden->count;

    widths[0] = model->vocabulary.count;
    memcpy(widths + 1, hidden->width, depth * sizeof(uint32_t));
    if (model->options.method == METHOD_CADE)
        widths[++depth] = start ? stack_outputs(&start->encoder) : class_count(&model->classes);
    return depth;
}

static void create_stacks(Model *model, const Model *start) {
    Method method = model->options.method;
    Rng rng = model_stream(model, STREAM_WEIGHTS);
    uint32_t widths[MAX_LAYERS + 1];
    uint32_t depth = encoder_widths(widths, model, start);
    uint32_t classes = class_count(&model->classes);
    uint32_t embedding = widths[depth];

    stack_create(&model->encoder, widths, depth, &rng);
    if (method == METHOD_AUTO || method == METHOD_DREAM)
        stack_create(&model->head, (uint32_t[]){embedding, AUTO_HEAD_WIDTH, classes}, 2, &rng);
    else if (method == METHOD_HCC)
        stack_create(&model->head,
                     (uint32_t[]){embedding, HCC_HEAD_WIDTH, HCC_HEAD_WIDTH,
                                  model->classes.hierarchical ? 1 : classes},
                     3, &rng);
    if (method != METHOD_AUTO && method != METHOD_HCC) {
        uint32_t mirrored[MAX_LAYERS + 1];

        for (uint32_t l = 0; l <= depth; l++)
            mirrored[l] = widths[depth - l];
        stack_create(&model->decoder, mirrored, depth, &rng);
    }
}

/* Whether the stacks agree in all but the widths that a warm start maps. */
static bool same_shape(const Stack *a, const Stack *b, bool same_outputs) {
    for (uint32_t l = 0; a->depth == b->depth && l + !same_outputs < a->depth; l++)
        if (a->layer[l].out != b->layer[l].out)
            return false;
    return a->depth == b->depth;
}

static const Stack *encoder_to_continue(const Model *start) {
    return start->calibrated.depth > 0 ? &start->calibrated : &start->encoder;
}

static bool can_inherit(const Model *model, const Model *start) {
    return same_shape(&model->encoder, encoder_to_continue(start), true) &&
           same_shape(&model->head, &start->head, false) &&
           same_shape(&model->decoder, &start->decoder, false);
}

static void inherit_stacks(Model *model, const Model *start) {
    uint32_t *columns = vocabulary_columns_in(&model->vocabulary, &start->vocabulary);
    uint32_t *classes = MD_NEW(uint32_t, class_count(&model->classes));

    for (uint32_t i = first_family(&model->classes); i < class_count(&model->classes); i++) {
        uint32_t from = string_list_find(&start->classes.name, string_at(&model->classes.name, i));

        classes[i] = from < stack_outputs(&start->head) ? from : MD_NONE;
    }
    stack_inherit(&model->encoder, encoder_to_continue(start), columns, NULL);
    stack_inherit(&model->head, &start->head, NULL, classes);
    stack_inherit(&model->decoder, &start->decoder, NULL, columns);
}

/* The length of a warm start follows the number of new labels, not of all. */
static uint64_t auto_steps(const Dataset *dataset, const Sampler *sampler, uint32_t batch_size,
                           bool warm) {
    uint64_t mean_length = dataset->training_entries / dataset->training_count + 1;
    uint64_t least =
        MD_CLAMP(AUTO_MIN_STEPS * AUTO_LONG_ROW / mean_length, AUTO_MIN_STEPS / 6, AUTO_MIN_STEPS);
    uint64_t cold = MD_CLAMP(AUTO_EPOCHS * sampler->steps_per_epoch, least, AUTO_MAX_STEPS);
    uint64_t fresh = 0;

    for (uint32_t i = 0; i < dataset->training_count; i++)
        fresh += dataset->examples[i].age == 0;
    return warm ? MD_CLAMP(fresh * AUTO_WARM_DRAWS / batch_size, AUTO_MIN_WARM_STEPS, cold) : cold;
}

static Schedule schedule_of(const Dataset *dataset, const Sampler *sampler, const Options *options,
                            bool warm) {
    uint64_t epochs = options->epochs;

    if (warm)
        epochs = options->warm_epochs ? options->warm_epochs
                                      : (uint64_t)ceil(WARM_EPOCH_SHARE * options->epochs);
    return (Schedule){.steps = epochs ? epochs * sampler->steps_per_epoch
                                      : auto_steps(dataset, sampler, options->batch_size, warm),
                      .rate = warm ? options->warm_learning_rate : options->learning_rate,
                      .decay = options->method == METHOD_HCC && !warm ? HCC_RATE_DECAY : 1,
                      .anneal = options->method != METHOD_CADE && options->method != METHOD_HCC};
}

static Optimizer optimizer_of(Method method, bool warm) {
    if (method == METHOD_AUTO)
        return (Optimizer){.kind = OPTIMIZER_LAZY_ADAM};
    return (Optimizer){.kind = method == METHOD_HCC && !warm ? OPTIMIZER_SGD : OPTIMIZER_ADAM};
}

/* Give the trainer the method's loss terms, and return its sampler. */
static Sampler *assemble(Trainer *trainer, Model *model) {
    const Options *options = &model->options;
    const Dataset *dataset = trainer->dataset;
    Rng rng = model_stream(model, STREAM_SAMPLER);
    bool published = options->method == METHOD_HCC;

    if (options->method == METHOD_NOVELTY) {
        trainer_add_term(trainer,
                         loss_of_reconstruction(trainer, dataset->columns, &model->decoder));
        return sampler_by_weight(dataset, options->batch_size, 1, rng);
    }
    if (options->method == METHOD_DREAM)
        dream_add_terms(trainer, model);
    if (options->method == METHOD_CADE) {
        trainer_add_term(trainer, loss_of_reconstruction(trainer, 1, &model->decoder));
        trainer_add_term(trainer,
                         loss_of_pairs(trainer, options->contrast_weight, options->margin));
        return sampler_of_epochs(dataset, options->batch_size, 0.5, rng);
    }
    trainer_add_term(trainer,
                     loss_of_hierarchy(trainer, options->contrast_weight, options->margin));
    trainer_add_term(trainer, loss_of_classifier(trainer, options->classifier_weight, &model->head,
                                                 published ? HCC_HEAD_DROPOUT : 0,
                                                 model->classes.hierarchical ? 0.3 : 1));
    return (published ? sampler_of_epochs : sampler_by_weight)(dataset, options->batch_size, 1,
                                                               rng);
}

Training recipe_prepare_network(Model *model, const Dataset *dataset, const Model *start,
                                uint32_t unlabelled) {
    const Options *options = &model->options;
    Options roomy = *options;

    if (start && (start->options.method != options->method || start->encoder.depth == 0))
        start = NULL;
    create_stacks(model, start);

    bool warm = start && can_inherit(model, start);

    if (warm)
        inherit_stacks(model, start);
    roomy.batch_size += unlabelled;

    Trainer *trainer =
        trainer_create(dataset, &roomy, &model->encoder, optimizer_of(options->method, warm),
                       model_stream(model, STREAM_DROPOUT));
    Sampler *sampler = assemble(trainer, model);

    trainer->unlabelled = unlabelled;
    return (Training){trainer, sampler, schedule_of(dataset, sampler, options, warm)};
}

Finish recipe_train_network(Model *model, const Dataset *dataset, const Model *start) {
    Training training = recipe_prepare_network(model, dataset, start, 0);
    Sampler *sampler = training.sampler;
    Schedule schedule = training.schedule;
    uint64_t epochs = schedule.steps / sampler->steps_per_epoch;
    Finish finish = {.rate = schedule.rate};

    if (model->options.method == METHOD_CADE && dataset->training_count < dataset->count)
        finish.epochs = (uint64_t)(CADE_FINISH_SHARE * (double)epochs);
    schedule.steps -= finish.epochs * sampler->steps_per_epoch;
    trainer_run(&model->curve, training.trainer, sampler, schedule);
    return finish;
}

void recipe_finish_network(Model *model, const Dataset *dataset, Finish finish) {
    Trainer *trainer = trainer_create(dataset, &model->options, &model->encoder,
                                      optimizer_of(model->options.method, true),
                                      model_stream(model, STREAM_DROPOUT));
    Sampler *sampler = assemble(trainer, model);
    LossCurve rest;

    model->calibrated = stack_copy(&model->encoder);
    trainer_run(&rest, trainer, sampler,
                (Schedule){.steps = finish.epochs * sampler->steps_per_epoch,
                           .rate = finish.rate,
                           .decay = 1});
    model->curve.steps += rest.steps;
    for (uint32_t i = 0; i < rest.count && model->curve.count < MAX_CURVE_POINTS; i++)
        model->curve.loss[model->curve.count++] = rest.loss[i];
}
