/*
 * Self-training in parts, after the winners of BIG 2015.
 *
 * The model guesses the unlabelled rows. Each part is then guessed again by a network that has
 * learned the labels and the other parts' guesses, so that no row confirms its own. The network and
 * the trees learn the final guesses. These never become reference or calibration rows.
 */
#include "core/adapt/adapt.h"
#include "core/arrays.h"
#include "core/recipe.h"
#include "core/scorer.h"

/* Drift mostly makes malware look benign, so "benign" teaches only where the logit is below this.
 */
#define SURE_OF_BENIGN (-4.0f)

#define SURE_OF_FAMILY 0.8f

/* A part's training is this many times shorter than the last. */
#define PART_BREVITY 4

bool guess_class(Example *example, Scorer *scorer, Dataset *dataset) {
    md_check_interrupts();
    scorer_load_sample(scorer, dataset_sample(dataset, example));
    if (!dataset->classes->hierarchical) {
        example->class_index = scorer_families(scorer)->best;
        return scorer_class_probability(scorer, example->class_index) > SURE_OF_FAMILY;
    }

    float logit = scorer_logit(scorer);

    example->class_index = logit > 0 ? scorer_families(scorer)->best : 0;
    return logit > 0 || logit < SURE_OF_BENIGN;
}

/* Guess the unlabelled examples `first`, `first + stride` and so on. Doubtful ones get MD_NONE. */
static void guess_part(uint32_t *guesses, Scorer *scorer, Dataset *dataset, uint32_t first,
                       uint32_t stride) {
    for (uint32_t i = first; i < dataset->unlabelled_count; i += stride) {
        Example example = dataset->unlabelled[i];

        guesses[i] = guess_class(&example, scorer, dataset) ? example.class_index : MD_NONE;
    }
}

/* Fill `lesson` with the training examples and the guesses of all parts but one, by class. */
static void compose(Dataset *lesson, const Dataset *dataset, const uint32_t *guesses,
                    const Options *options, uint32_t left_out) {
    uint32_t labelled = dataset->training_count;
    Ranked *order = MD_NEW(Ranked, (size_t)labelled + dataset->unlabelled_count);
    uint32_t count = 0;

    for (uint32_t i = 0; i < labelled; i++)
        order[count++] = (Ranked){.major = dataset->examples[i].class_index, .index = i};
    for (uint32_t i = 0; i < dataset->unlabelled_count; i++)
        if (guesses[i] != MD_NONE && i % options->adapt_parts != left_out)
            order[count++] = (Ranked){.major = guesses[i], .index = labelled + i};
    sort_ranked(order, count);
    for (uint32_t i = 0; i < count; i++) {
        uint32_t from = order[i].index;

        lesson->examples[i] =
            from < labelled ? dataset->examples[from] : dataset->unlabelled[from - labelled];
        lesson->examples[i].class_index = (uint32_t)order[i].major;
    }
    lesson->count = lesson->training_count = count;
    recipe_weigh(lesson, options);
    for (uint32_t i = 0; i < count; i++)
        lesson->examples[i].weight *= order[i].index < labelled ? 1 : (float)options->adapt_weight;
    md_free(order);
}

/* Train the teacher's network on the lesson, in the model's stacks. */
static void study(Model *model, const Model *teacher, const Training *training, uint64_t steps,
                  Rng *rng) {
    Schedule schedule = training->schedule;

    schedule.steps = steps;
    stack_inherit(&model->encoder, &teacher->encoder, NULL, NULL);
    stack_inherit(&model->head, &teacher->head, NULL, NULL);
    trainer_run(&model->curve, training->trainer,
                sampler_by_weight(training->trainer->dataset, model->options.batch_size, 1,
                                  (Rng){rng_next(rng)}),
                schedule);
}

/* A scorer holds copies of weights. A new one would also index the reference rows again. */
static void follow_network(Scorer *scorer) {
    scorer->encoder_scratch = stack_scratch_make(&scorer->model->encoder);
    scorer->head_scratch = stack_scratch_make(&scorer->model->head);
    scorer->have = 0;
}

void self_train(Model *model, Dataset *dataset, const Model *teacher) {
    const Options *options = &model->options;
    uint32_t parts = options->adapt_parts;
    uint32_t *guesses = MD_NEW(uint32_t, dataset->unlabelled_count);
    Rng rng = model_stream(model, STREAM_ADAPTATION);
    Scorer *scorer = scorer_create(model);
    Dataset lesson = *dataset;

    guess_part(guesses, scorer, dataset, 0, 1);

    uint32_t *first = array_copy(guesses, dataset->unlabelled_count * sizeof(uint32_t));
    Training training = recipe_prepare_network(model, &lesson, teacher, 0);

    lesson.examples = MD_NEW(Example, (size_t)dataset->training_count + dataset->unlabelled_count);
    for (uint32_t part = 0; parts > 1 && part < MD_MIN(parts, dataset->unlabelled_count); part++) {
        compose(&lesson, dataset, first, options, part);
        study(model, teacher, &training, training.schedule.steps / PART_BREVITY + 1, &rng);
        follow_network(scorer);
        guess_part(guesses, scorer, dataset, part, parts);
    }
    compose(&lesson, dataset, guesses, options, MD_NONE);
    study(model, teacher, &training, training.schedule.steps, &rng);
    recipe_train_trees(model, &lesson, teacher);
}
