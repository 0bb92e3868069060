/*
 * Every loss term against finite differences, through the real trainer: one step of SGD moves each
 * weight by its gradient. A new term needs a function that adds it, and a row in `cases`.
 */
#include "core/adapt/dream.h"
#include "core/adapt/generator.h"
#include "core/adapt/terms.h"
#include "core/arrays.h"
#include "core/losses.h"
#include "core/recipe.h"
#include "core/threads.h"
#include "support/generated.h"
#include "support/testing.h"

#define BATCH 22
#define UNLABELLED 8
#define EMBEDDING 5
#define HIDDEN 9
#define NUDGE 2e-3f
#define PROBES_PER_ARRAY 40

/* Large, so that a step is far above the rounding of the weights. */
#define RATE 1024

typedef struct Network {
    Stack stack[MAX_TOWERS]; /* the encoder, then those that terms asked for */
    uint32_t used;
    Rng rng;
} Network;

/* A stack with one hidden layer. Each trainer of a case gets the same ones again. */
static Stack *next_stack(Network *network, uint32_t inputs, uint32_t hidden, uint32_t outputs) {
    Stack *stack = &network->stack[network->used++];

    if (stack->depth == 0) {
        stack_create(stack, (uint32_t[]){inputs, hidden, outputs}, 2, &network->rng);
        stack->layer[0].bias = random_floats(hidden, &network->rng);
    }
    return stack;
}

/* The margins lie among the batch's distances, so that hinges are met on both sides. */
static void add_pairs(Trainer *trainer, Network *network) {
    trainer_add_term(trainer, loss_of_pairs(trainer, 0.7, 1));
}

static void add_hierarchy(Trainer *trainer, Network *network) {
    trainer_add_term(trainer, loss_of_hierarchy(trainer, 0.7, 0.6));
}

static void add_reconstruction(Trainer *trainer, Network *network) {
    Stack *decoder = next_stack(network, EMBEDDING, HIDDEN, trainer->dataset->columns);

    trainer_add_term(trainer, loss_of_reconstruction(trainer, 3, decoder));
}

static void add_verdict(Trainer *trainer, Network *network) {
    Stack *head = next_stack(network, EMBEDDING, HIDDEN, 1);

    trainer_add_term(trainer, loss_of_classifier(trainer, 2, head, 0.3f, 0));
}

static void add_classes(Trainer *trainer, Network *network) {
    Stack *head = next_stack(network, EMBEDDING, HIDDEN, class_count(trainer->dataset->classes));

    trainer_add_term(trainer, loss_of_classifier(trainer, 2, head, 0, 0.4));
}

static void add_two_passes(Trainer *trainer, Network *network) {
    Stack *head = next_stack(network, EMBEDDING, HIDDEN, 1);

    trainer_add_term(trainer, loss_of_classifier(trainer, 2, head, 0.3f, 0));
    trainer_add_term(trainer, loss_of_classifier(trainer, 1, head, 0.5f, 0));
}

static void add_wide_head(Trainer *trainer, Network *network) {
    Stack *head = &network->stack[network->used++];

    if (head->depth == 0) {
        stack_create(head, (uint32_t[]){EMBEDDING, 140, 512, 1}, 3, &network->rng);

        /* Among so many units some would always be at their kink. */
        for (Layer *layer = head->layer; layer < head->layer + 2; layer++)
            for (uint32_t i = 0; i < layer->out; i++)
                layer->bias[i] = (i % 3 ? 1.0f : -1.0f) * (layer == head->layer ? 1 : 3);
    }
    trainer_add_term(trainer, loss_of_classifier(trainer, 2, head, 0, 0));
}

static void add_several(Trainer *trainer, Network *network) {
    add_pairs(trainer, network);
    add_classes(trainer, network);
    add_reconstruction(trainer, network);
    add_hierarchy(trainer, network);
}

static void add_nearest_centre(Trainer *trainer, Network *network) {
    float *centres = random_floats((size_t)GENERATED_KINDS * EMBEDDING, &(Rng){4});

    trainer->unlabelled = UNLABELLED;
    trainer_add_term(
        trainer, loss_of_nearest_centre(trainer, loss_of_hierarchy(trainer, 0.7, 0.6), centres));
}

static void add_cycle(Trainer *trainer, Network *network) {
    trainer->unlabelled = UNLABELLED;
    trainer_add_term(trainer, loss_of_cycle(trainer, 2));
}

/* Each player of a game is checked on its own loss, with the other's stack left out. */
static void add_domain(Trainer *trainer, Network *network, double telling, double fooling) {
    trainer->unlabelled = UNLABELLED;
    trainer_add_term(trainer, loss_of_domain(trainer, telling, fooling,
                                             next_stack(network, EMBEDDING, HIDDEN, 1)));
}

static void add_domain_head(Trainer *trainer, Network *network) {
    add_domain(trainer, network, 2, 0);
}

static void add_domain_encoder(Trainer *trainer, Network *network) {
    add_domain(trainer, MD_NEW(Network, 1), 0, 2);
}

static void add_behaviours(Trainer *trainer, Network *network) {
    static char answers[GENERATED_KINDS * 3] = "nnny\0nyynn\0yyn";
    static const Behaviours behaviours = {.count = 3, .answer = answers};

    trainer_add_term(trainer, loss_of_behaviours(2, &behaviours));
}

static void add_agreement(Trainer *trainer, Network *network) {
    Stack *decoder = next_stack(network, EMBEDDING, HIDDEN, trainer->dataset->columns);
    Stack *head = next_stack(network, EMBEDDING, HIDDEN, class_count(trainer->dataset->classes));

    /* Far from uniform predictions, where the loss would be flat. */
    head->layer[1].bias = random_floats(stack_outputs(head), &(Rng){6});
    trainer_add_term(trainer, loss_of_agreement(trainer, 2, decoder, head));
}

static void add_generation(Trainer *trainer, Network *network, bool generating) {
    const Dataset *dataset = trainer->dataset;
    Network *other = MD_NEW(Network, 1);
    Generator *generator = MD_NEW(Generator, 1);
    Stack *stack = next_stack(generating ? network : other, GENERATOR_NOISE + GENERATED_KINDS,
                              HIDDEN, dataset->columns);
    Stack *head = next_stack(generating ? other : network, EMBEDDING, HIDDEN, 1);

    *generator = generator_make(dataset, dataset->mapper.vocabulary->centred, stack, (Rng){8});
    trainer_add_term(trainer,
                     loss_of_generation(trainer, !generating, generating, head, generator));
}

static void add_discriminator(Trainer *trainer, Network *network) {
    add_generation(trainer, network, false);
}

static void add_generator(Trainer *trainer, Network *network) {
    add_generation(trainer, network, true);
}

typedef struct Case {
    const char *name;
    void (*add_terms)(Trainer *trainer, Network *network);
    bool families_only;
    double input_dropout;
    bool always_dense;
    bool fixed_encoder; /* the loss depends on it, but does not train it */
} Case;

static const Case cases[] = {
    {"pairs", add_pairs},
    {"hierarchy", add_hierarchy},
    {"hierarchy of families", add_hierarchy, .families_only = true},
    {"reconstruction", add_reconstruction},
    {"verdict, with dropout", add_verdict},
    {"verdict and families", add_classes},
    {"families", add_classes, .families_only = true},
    {"two passes through one head", add_two_passes},
    {"several terms, with input dropout", add_several, .input_dropout = 0.3},
    {"a layer of several tiles", add_wide_head},
    {"nearest centre", add_nearest_centre},
    {"cycle", add_cycle},
    {"cycle of families", add_cycle, .families_only = true},
    {"telling domains", add_domain_head, .fixed_encoder = true},
    {"hiding domains", add_domain_encoder},
    {"behaviours", add_behaviours},
    {"agreement", add_agreement, .always_dense = true},
    {"agreement on families", add_agreement, .families_only = true, .always_dense = true},
    {"discriminator", add_discriminator, .always_dense = true},
    {"generator", add_generator, .always_dense = true, .fixed_encoder = true},
};

typedef struct Check {
    const Case *of;
    Options options;
    Dataset *dataset;
    const Example *batch[BATCH];
    Network network;
} Check;

static Trainer *new_trainer(Check *check) {
    check->network.used = 0;

    Stack *encoder = next_stack(&check->network, check->dataset->columns, 12, EMBEDDING);
    Trainer *trainer = trainer_create(check->dataset, &check->options, encoder,
                                      (Optimizer){.kind = OPTIMIZER_SGD}, (Rng){7});

    check->of->add_terms(trainer, &check->network);
    return trainer;
}

/* Every trainer is new, so that all draw the same dropout. Returns the loss before the step. */
static double step(Check *check, uint32_t threads, double rate) {
    uint64_t mark = host_mark();

    check->options.threads = threads;
    team_start(threads);

    double loss = trainer_step(new_trainer(check), check->batch, BATCH, rate);

    host_release(mark);
    return loss;
}

static void prepare(Check *check, Shape shape) {
    Model *model = MD_NEW(Model, 1);

    check->options = options_of("");
    check->options.input_dropout = check->of->input_dropout;
    check->options.batch_size = BATCH + 2;
    check->dataset = dataset_prepare(
        model, generated_corpus(&check->options, shape, !check->of->families_only, 60, 1), NULL);
    recipe_weigh(check->dataset, &check->options);

    Sampler *sampler = sampler_by_weight(check->dataset, BATCH, 0.5, (Rng){3});

    assert_int_equal(sampler->next(sampler, check->batch), BATCH);
    assert_int_equal(new_trainer(check)->dense != NULL,
                     shape == SHAPE_NUMBERS || check->of->always_dense);

    /* The batch has repeats, which the encoder sees once. */
    Twins twins = twins_make(BATCH);

    twins_find(&twins, check->batch, BATCH, true);
    assert_true(twins.count < BATCH);
}

typedef struct Array {
    float *values;
    size_t count;
    float *before;
    float *gradient[2]; /* by one thread and by two */
} Array;

static size_t list_arrays(Array *arrays, const Network *network, uint32_t first) {
    size_t count = 0;

    for (const Stack *stack = network->stack + first; stack < network->stack + network->used;
         stack++)
        for (const Layer *layer = stack->layer; layer < stack->layer + stack->depth; layer++) {
            arrays[count++] = (Array){layer->weight, (size_t)layer->in * layer->out};
            arrays[count++] = (Array){layer->bias, layer->out};
        }
    for (Array *a = arrays; a < arrays + count; a++)
        a->before = array_copy(a->values, a->count * sizeof(float));
    return count;
}

static void reveal_gradient(Check *check, Array *arrays, size_t count, uint32_t threads) {
    step(check, threads, RATE);
    for (Array *a = arrays; a < arrays + count; a++) {
        float *gradient = a->gradient[threads - 1] = MD_NEW(float, a->count);

        for (size_t i = 0; i < a->count; i++) {
            gradient[i] = (a->before[i] - a->values[i]) / RATE;
            a->values[i] = a->before[i];
        }
    }
}

static double slope_toward(Check *check, float *weight, float nudge, double loss) {
    float before = *weight;
    float nudged = *weight = before + nudge;
    double slope = (step(check, 1, 0) - loss) / (nudged - before);

    *weight = before;
    return slope;
}

static void check_shape(const Case *of, Shape shape) {
    Check check = {.of = of, .network.rng = {5}};
    Array arrays[2 * MAX_LAYERS * MAX_TOWERS];
    uint32_t probes = 0, kinks = 0, steep = 0;

    prepare(&check, shape);

    size_t count = list_arrays(arrays, &check.network, of->fixed_encoder);
    double loss = step(&check, 1, 0);
    double noise = 1e-4 * fmax(loss, 1);

    reveal_gradient(&check, arrays, count, 1);
    reveal_gradient(&check, arrays, count, 2);
    for (const Array *a = arrays; a < arrays + count; a++) {
        for (size_t i = 0; i < a->count; i++)
            assert_close(a->gradient[1][i], a->gradient[0][i], 1e-5);
        for (size_t i = 0; i < a->count; i += a->count / PROBES_PER_ARRAY + 1, probes++) {
            double up = slope_toward(&check, &a->values[i], NUDGE, loss);
            double down = slope_toward(&check, &a->values[i], -NUDGE, loss);
            double gradient = a->gradient[0][i];
            double slack = noise + 2e-3 * fabs(gradient);

            steep += fabs(gradient) > 20 * noise;
            if (fabs(gradient - (up + down) / 2) <= slack)
                continue;

            /* Across the kink of a ReLU or a hinge, the slope on one side is still right. */
            if (!(fmin(fabs(gradient - up), fabs(gradient - down)) <= slack + fabs(up - down) / 2))
                fail_msg("array %td, weight %zu: %g, but the slopes are %g and %g", a - arrays, i,
                         gradient, down, up);
            kinks++;
        }
    }
    assert_in_range(kinks, 0, probes / 10);
    assert_in_range(steep, probes / 5, probes);
}

static void gradient_matches_finite_differences(void **state) {
    check_shape(*state, SHAPE_BITS);
    check_shape(*state, SHAPE_NUMBERS);
}

int main(void) {
    struct CMUnitTest tests[MD_LENGTH(cases)];

    for (size_t i = 0; i < MD_LENGTH(cases); i++)
        tests[i] = (struct CMUnitTest){cases[i].name, gradient_matches_finite_differences, NULL,
                                       host_reset, (void *)&cases[i]};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
