#include "core/adapt/generator.h"

#include <math.h>

#define HIDDEN 64
#define EMBEDDING 32
#define RUNS 4
#define RUN_ROWS 16
#define STEPS_PER_CLASS 50
#define MIN_STEPS 200
#define MAX_STEPS 2000
#define RATE 2e-3

/* These three keep the rows of a class with no variety from being copies. */
#define MOST_PRESENCE 0.95f
#define STRAY_FEATURES 0.25f
#define LEAST_DEVIATION 0.05f

/* Of logistic noise: about half a standard deviation is left to chance, the rest to the network. */
#define NUMBER_NOISE 0.3f

/* How sharply presence rises from 0 to 1 in training. */
#define HARDNESS 3.0f

static void measure_class(Generator *generator, const Example *first, const Example *end) {
    float *base = generator->base[first->class_index] = MD_NEW(float, generator->columns);
    float *size = generator->size[first->class_index] = MD_NEW(float, generator->columns);
    float share = 1 / (float)(end - first);

    for (const Example *e = first; e < end; e++) {
        md_check_interrupts();
        for (uint32_t i = 0; i < e->row.count; i++) {
            uint32_t column = e->row.column[i];
            float factor = column < generator->centred ? e->row.value[i] : 1;

            base[column] += share * factor;
            size[column] += share * factor * e->row.value[i];
        }
    }
    for (uint32_t column = 0; column < generator->columns; column++) {
        float mean = base[column];
        float p = MD_CLAMP(mean, STRAY_FEATURES / (float)generator->columns, MOST_PRESENCE);

        if (column < generator->centred)
            size[column] = fmaxf(sqrtf(fmaxf(size[column] - mean * mean, 0)), LEAST_DEVIATION);
        else {
            size[column] = mean > 0 ? size[column] / mean : 1;
            base[column] = logf(p / (1 - p));
        }
    }
}

Generator generator_make(const Dataset *dataset, uint32_t centred, Stack *network, Rng rng) {
    uint32_t classes = class_count(dataset->classes);
    Generator generator = {
        network, dataset->columns, centred, MD_NEW(float *, classes), MD_NEW(float *, classes),
        rng};
    const Example *end = dataset->examples + dataset->training_count;

    for (const Example *first = dataset->examples, *e = first; e < end; first = e) {
        while (e < end && e->class_index == first->class_index)
            e++;
        measure_class(&generator, first, e);
    }
    return generator;
}

static float logistic_noise(Rng *rng) {
    float draw = (float)(rng_next(rng) >> 41) + 0.5f;

    return logf(draw / (0x1p23f - draw));
}

void generator_draw_input(SparseRow *out, Generator *generator, uint32_t class_index) {
    for (uint32_t k = 0; k < GENERATOR_NOISE; k++) {
        out->column[k] = k;
        out->value[k] = (float)(2 * rng_uniform(&generator->rng) - 1);
    }
    out->column[GENERATOR_NOISE] = GENERATOR_NOISE + class_index;
    out->value[GENERATOR_NOISE] = 1;
    out->count = GENERATOR_NOISE + 1;
}

void generator_draw_row(float *row, float *slope, Generator *generator, uint32_t class_index,
                        const float *shift) {
    const float *base = generator->base[class_index];
    const float *size = generator->size[class_index];

    for (uint32_t k = 0; k < generator->centred; k++) {
        row[k] = base[k] + size[k] * (shift[k] + NUMBER_NOISE * logistic_noise(&generator->rng));
        if (slope)
            slope[k] = size[k];
    }
    for (uint32_t k = generator->centred; k < generator->columns; k++) {
        float logit = HARDNESS * (base[k] + shift[k] + logistic_noise(&generator->rng));
        float presence = slope && fabsf(logit) < 16 ? 1 / (1 + expf(-logit)) : (float)(logit > 0);

        row[k] = size[k] * presence;
        if (slope)
            slope[k] = HARDNESS * row[k] * (1 - presence);
    }
}

/* Batches of a few runs, each of one class. Half the runs favour large classes, half none. */
typedef struct RunSampler {
    Sampler base;
    const Dataset *dataset;
    uint32_t classes; /* that have examples */
    uint32_t *start;  /* [classes + 1] */
    Rng rng;
} RunSampler;

static uint32_t next_runs(Sampler *base, const Example **batch) {
    RunSampler *sampler = (RunSampler *)base;
    const uint32_t *start = sampler->start;

    for (uint32_t run = 0; run < RUNS; run++) {
        uint64_t example = rng_below(&sampler->rng, sampler->dataset->training_count);
        uint64_t c = run % 2 ? rng_below(&sampler->rng, sampler->classes) : 0;

        while (run % 2 == 0 && start[c + 1] <= example)
            c++;
        for (uint32_t i = 0; i < RUN_ROWS; i++)
            *batch++ = sampler->dataset->examples + start[c] +
                       rng_below(&sampler->rng, start[c + 1] - start[c]);
    }
    return RUNS * RUN_ROWS;
}

Generator *generator_train(const Model *model, const Dataset *dataset, Rng rng) {
    uint32_t classes = class_count(dataset->classes);
    Options options = {.batch_size = RUNS * RUN_ROWS, .threads = model->options.threads};
    RunSampler sampler = {
        {next_runs, 1}, dataset, 0, MD_NEW(uint32_t, classes + 1), {rng_next(&rng)}};
    Generator *generator = MD_NEW(Generator, 1);
    Stack *network = MD_NEW(Stack, 1);
    Stack discriminator;
    Stack head;
    LossCurve curve;

    for (uint32_t i = 0; i < dataset->training_count; i++) {
        sampler.classes +=
            i == 0 || dataset->examples[i].class_index != dataset->examples[i - 1].class_index;
        sampler.start[sampler.classes] = i + 1;
    }
    stack_create(network, (uint32_t[]){GENERATOR_NOISE + classes, HIDDEN, dataset->columns}, 2,
                 &rng);
    stack_create(&discriminator, (uint32_t[]){dataset->columns, HIDDEN, EMBEDDING}, 2, &rng);
    stack_create(&head, (uint32_t[]){EMBEDDING, 1}, 1, &rng);
    *generator = generator_make(dataset, model->vocabulary.centred, network, (Rng){rng_next(&rng)});

    Trainer *trainer =
        trainer_create(dataset, &options, &discriminator, (Optimizer){.kind = OPTIMIZER_ADAM}, rng);

    trainer_add_term(trainer, loss_of_generation(trainer, 1, 1, &head, generator));
    trainer_run(&curve, trainer, &sampler.base,
                (Schedule){MD_CLAMP(STEPS_PER_CLASS * sampler.classes, MIN_STEPS, MAX_STEPS), RATE,
                           1, true});
    return generator;
}
