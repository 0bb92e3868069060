#include "support/generated.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/fingerprint.h"

#define NAME_BYTES 24
#define OWN_TOKENS 2

/* Each kind favours its own run of this many features. */
#define RUN 5

float *random_floats(size_t count, Rng *rng) {
    float *values = MD_NEW(float, count);

    for (size_t i = 0; i < count; i++)
        values[i] = (float)(2 * rng_uniform(rng) - 1);
    return values;
}

Options options_of(const char *pairs) {
    Options options = {0};
    char name[64];
    char value[64];

    for (int used; sscanf(pairs, " %63[^=]=%63s%n", name, value, &used) == 2; pairs += used) {
        char *end;
        double number = strtod(value, &end);

        if (*end)
            option_add_name(&options, option_find(name), span_of(value));
        else
            option_add_number(&options, option_find(name), number);
    }
    options_resolve(&options);
    return options;
}

static void add_feature(RawRow *row, uint64_t identity, KeyKind kind, float value) {
    if (row->named) {
        char *name = md_alloc(NAME_BYTES);

        snprintf(name, NAME_BYTES, "t%llx", (unsigned long long)identity);
        row->name[row->count] = (FeatureName){span_of(name), span_of("")};
        identity = fingerprint_of_name(span_of(name));
    }
    row->key[row->count] = key_make(identity, kind);
    row->value[row->count++] = value;
}

RawRow *generated_row(Shape shape, uint32_t kind, Rng *rng) {
    RawRow *row = MD_NEW(RawRow, 1);

    row->named = shape == SHAPE_TOKENS;
    row->width = row->named ? 0 : GENERATED_WIDTH;
    raw_row_reserve(row, GENERATED_WIDTH + OWN_TOKENS);
    for (uint32_t i = 0; i < GENERATED_WIDTH; i++) {
        bool favoured = i / RUN == kind;
        double draw = rng_uniform(rng);

        if (shape != SHAPE_NUMBERS) {
            if (draw < (favoured ? 0.7 : 0.06))
                add_feature(row, i, KEY_NUMBER, 1);
        } else if (draw < 0.02)
            add_feature(row, i, KEY_MISSING, 1);
        else
            add_feature(row, i, KEY_NUMBER, (float)(4 * draw - 2 + (favoured ? 5 : 0)));
    }
    for (int i = 0; row->named && i < OWN_TOKENS; i++)
        add_feature(row, rng_next(rng), KEY_NUMBER, 1);
    raw_row_normalise(row);
    return row;
}

Corpus *generated_corpus(const Options *options, Shape shape, bool hierarchical, uint32_t rows,
                         uint64_t seed) {
    static const char *const families[GENERATED_KINDS] = {"benign", "a", "b", "c", ""};
    Corpus *corpus = corpus_create(options, hierarchical);
    Rng rng = rng_stream(seed, 0);

    for (uint32_t i = 0; i < rows; i++) {
        uint32_t kind = i % GENERATED_KINDS;
        Verdict verdict = kind > 0 ? VERDICT_MALWARE : VERDICT_BENIGN;
        uint32_t label = corpus_label(corpus, hierarchical ? verdict : VERDICT_NO_COLUMN,
                                      span_of(families[kind]));

        if (label != MD_NONE)
            corpus_add(corpus, generated_row(shape, kind, &rng), label);
    }
    return corpus;
}

Model *generated_model(Method method, Shape shape, bool hierarchical) {
    static const char *const small[METHOD_COUNT] = {
        [METHOD_AUTO] = "hidden=12 hidden=6 epochs=10 batch_size=32 trees=4 learning_rate=0.02",
        [METHOD_CADE] = "method=cade hidden=12 epochs=10 learning_rate=0.02",
        [METHOD_HCC] = "method=hcc hidden=12 hidden=6 epochs=10 batch_size=32",
        [METHOD_TREES] = "method=trees trees=4",
        [METHOD_DREAM] = "method=dream hidden=12 hidden=6 epochs=10 learning_rate=0.02",
        [METHOD_NOVELTY] = "method=novelty hidden=12 hidden=6 epochs=10 learning_rate=0.02",
    };
    Options options = options_of(small[method]);

    return model_fit(generated_corpus(&options, shape, hierarchical, 200, 1), NULL);
}
