#include "core/adapt/replay.h"

#include <math.h>

#include "core/adapt/generator.h"
#include "core/arrays.h"
#include "core/blend.h"
#include "core/fit.h"
#include "core/recipe.h"
#include "core/scorer.h"

#define LEAST_ROWS 16

/* Of every five candidates, the one farthest from its class's centroid is dropped. */
#define KEPT_PER_DROPPED 4

/* Draws for each candidate wanted. A draw fails if it repeats a real row or an earlier draw. */
#define ATTEMPTS 8

/* expm1f overflows beyond 88. */
#define MOST_COMPRESSED 85.0f

typedef struct Replay {
    const Model *model;
    Generator *generator;
    StackScratch scratch;
    Scorer *scorer;
    KeyMap taken; /* fingerprints of the real rows as the model sees them, and of the draws */
    RawRow raw;
    Corpus *corpus;
    Example *examples;
    size_t count, capacity;
} Replay;

static const RawRow *raw_of(RawRow *out, const Vocabulary *vocabulary, const SparseRow *known) {
    raw_row_of_columns(out, vocabulary, known);
    raw_row_normalise(out);
    return out;
}

static uint32_t label_of(Corpus *corpus, const Classes *classes, uint32_t class_index) {
    if (class_is_benign(classes, class_index))
        return LABEL_BENIGN;
    if (class_is_unknown(classes, class_index))
        return LABEL_UNKNOWN;
    return corpus_label(corpus, VERDICT_MALWARE, span_at(&classes->name, class_index));
}

void replay_seed(Corpus *corpus, const Model *start) {
    const References *references = &start->references;
    RawRow raw = {0};

    if (!corpus->options.replay || !start->options.replay)
        return;

    float *ones = array_of_ones(start->vocabulary.count);

    for (uint32_t r = 0; r < references->count; r++) {
        SparseRow known = reference_row(references, r, ones);
        uint32_t label = label_of(corpus, &start->classes, references->class_index[r]);

        md_check_interrupts();
        if (label != MD_NONE)
            corpus_add_example(
                corpus, corpus_intern(corpus, raw_of(&raw, &start->vocabulary, &known)), label);
    }
}

/* The inverse of vocabulary_scale, from a dense row. */
static void unscale(SparseRow *out, const Vocabulary *vocabulary, const float *row) {
    out->count = 0;
    for (uint32_t column = 0; column < vocabulary->count; column++) {
        float scale = vocabulary->scale[column];
        float value = row[column] != 0;

        if (scale != 0) {
            float centre = column < vocabulary->centred ? vocabulary->centre[column] : 0;
            float compressed = row[column] / scale + centre;

            value = copysignf(expm1f(fminf(fabsf(compressed), MOST_COMPRESSED)), compressed);
        }
        out->column[out->count] = column;
        out->value[out->count] = value;
        out->count += value != 0;
    }
}

static void keep(Replay *replay, uint32_t vector, uint32_t class_index, uint32_t age) {
    uint64_t fingerprint = replay->corpus->vectors[vector].fingerprint;

    ARRAY_RESERVE(replay->examples, replay->capacity, replay->count + 1);
    replay->examples[replay->count++] = (Example){.fingerprint = fingerprint,
                                                  .identity = fingerprint,
                                                  .rows = 1,
                                                  .vector = vector,
                                                  .class_index = class_index,
                                                  .age = age};
}

/* Returns how many rows were kept. */
static uint32_t generate_class(Replay *replay, uint32_t class_index, uint32_t wanted) {
    const Vocabulary *vocabulary = &replay->model->vocabulary;
    uint32_t most = wanted + wanted / KEPT_PER_DROPPED;
    Ranked *candidates = MD_NEW(Ranked, most);
    SparseRow input = sparse_row_make(GENERATOR_NOISE + 1);
    Sample sample = {sparse_row_make(vocabulary->count), 0};
    float *row = MD_NEW(float, vocabulary->count);
    uint32_t count = 0;

    for (uint32_t draw = 0; draw < ATTEMPTS * most && count < most; draw++) {
        size_t taken = replay->taken.count;

        md_progress("generated rows", count, most);
        generator_draw_input(&input, replay->generator, class_index);
        stack_apply(row, replay->generator->network, &input, &replay->scratch);
        generator_draw_row(row, NULL, replay->generator, class_index, row);
        unscale(&sample.known, vocabulary, row);
        raw_of(&replay->raw, vocabulary, &sample.known);
        if (keymap_intern(&replay->taken, raw_row_fingerprint(&replay->raw)) < taken)
            continue;
        scorer_load_sample(replay->scorer, &sample);
        candidates[count++] =
            (Ranked){.major = rank_of_float(scorer_centroid_distances(replay->scorer)[class_index]),
                     .index = corpus_intern(replay->corpus, &replay->raw)};
    }
    sort_ranked(candidates, count);
    for (uint32_t i = 0; i < MD_MIN(count, wanted); i++)
        keep(replay, candidates[i].index, class_index, 0);
    md_free(sample.known.column);
    md_free(sample.known.value);
    md_free(row);
    return MD_MIN(count, wanted);
}

/*
 * Keep the generated examples, and list in `fresh` the real ones that have no stand-ins yet. A
 * generated row that a real one has turned out to equal is dropped.
 */
static void sort_examples(Replay *replay, Dataset *fresh, uint32_t *kept, Dataset *dataset,
                          bool continued) {
    const Vocabulary *vocabulary = &replay->model->vocabulary;

    for (int real = 1; real >= 0; real--)
        for (uint32_t i = 0; i < dataset->count; i++) {
            const Example *e = &dataset->examples[i];
            size_t taken = replay->taken.count;

            md_check_interrupts();
            if (dataset->corpus->vectors[e->vector].labelled != real)
                continue;
            raw_of(&replay->raw, vocabulary, &dataset_sample(dataset, e)->known);
            if (keymap_intern(&replay->taken, raw_row_fingerprint(&replay->raw)) == taken &&
                !real) {
                keep(replay, corpus_intern(replay->corpus, &replay->raw), e->class_index, AGE_OLD);
                kept[e->class_index]++;
            }
            if (real && i < dataset->training_count && (!continued || e->age == 0))
                fresh->examples[fresh->training_count++] = *e;
        }
}

void replay_generate(Model *model, Dataset *dataset, const Model *start) {
    uint32_t classes = class_count(&model->classes);
    uint32_t *kept = MD_NEW(uint32_t, classes);
    uint32_t *rows = MD_NEW(uint32_t, classes);
    Replay replay = {.model = model,
                     .scorer = scorer_create(model),
                     .corpus = corpus_create(&model->options, model->classes.hierarchical)};
    Dataset fresh = {.classes = dataset->classes,
                     .columns = dataset->columns,
                     .examples = MD_NEW(Example, dataset->training_count)};

    sort_examples(&replay, &fresh, kept, dataset, start && start->options.replay);
    for (uint32_t i = 0; i < fresh.training_count; i++)
        rows[fresh.examples[i].class_index]++;
    if (fresh.training_count > 0) {
        replay.generator = generator_train(model, &fresh, model_stream(model, STREAM_REPLAY));
        replay.scratch = stack_scratch_make(replay.generator->network);
    }
    for (uint32_t c = 0; c < classes; c++) {
        uint32_t wanted = kept[c] > 0 ? rows[c] : MD_MAX(rows[c], LEAST_ROWS);

        if (replay.generator && rows[c] > 0)
            kept[c] += generate_class(&replay, c, MD_MIN(wanted, model->options.reference_rows));
        if (kept[c] == 0)
            md_raise(FAULT_DATA, "Every row drawn equals a real one: replay needs more features.",
                     "no generated row can stand in for the class \"%.200s\"",
                     string_at(&model->classes.name, c));
    }

    Dataset generated = *dataset;

    generated.corpus = replay.corpus;
    generated.examples = replay.examples;
    generated.count = (uint32_t)replay.count;
    generated.raw = (RawRow){0};
    references_choose(model, &generated);
    if (model->references.count < classes)
        md_raise(FAULT_OPTION, "Raise the option \"reference_rows\".",
                 "replay needs a reference row for each of %u classes, and has %u", classes,
                 model->references.count);
    if (model_blends(model))
        blend_learn(model, dataset);
}
