/* Choosing a model's columns and their scaling. */
#include <math.h>

#include "core/arrays.h"
#include "core/vocabulary.h"

/* Names that only one vector has are mostly noise; they get columns while there is this much room.
 */
#define ROOM_FOR_SINGLETONS 4096

/* Of a feature's compressed values where they are not zero. */
typedef struct Moments {
    uint32_t vectors;
    bool graded; /* some value is not 1 */
    double first;
    double sum; /* of the differences from the first */
    double squares;
} Moments;

typedef struct Scaling {
    bool centred;
    float centre;
    float scale;
} Scaling;

/* Vectors are visited in the order of their fingerprints, so that sums do not depend on arrival. */
static Moments *measure(uint32_t *total, const Corpus *corpus, const bool *held_out) {
    Moments *moments = MD_NEW(Moments, corpus->feature_index.count);
    Ranked *order = MD_NEW(Ranked, corpus->vector_index.count);
    float one = compress_value(1);

    *total = 0;
    for (uint32_t v = 0; v < corpus->vector_index.count; v++)
        if (!held_out[v])
            order[(*total)++] = (Ranked){.major = corpus->vectors[v].fingerprint, .index = v};
    sort_ranked(order, *total);
    for (uint32_t v = 0; v < *total; v++) {
        const CorpusVector *vector = &corpus->vectors[order[v].index];

        md_progress("scaling", v, *total);
        for (uint32_t i = 0; i < vector->count; i++) {
            Moments *feature = &moments[vector->feature[i]];
            bool graded = vector->value && vector->value[i] != 1;
            double value = graded ? compress_value(vector->value[i]) : one;

            if (feature->vectors++ == 0)
                feature->first = value;
            feature->graded |= graded;
            feature->sum += value - feature->first;
            feature->squares += (value - feature->first) * (value - feature->first);
        }
    }
    md_free(order);
    return moments;
}

static float inverse_spread(double spread) {
    return spread > 1e-30 ? (float)(1 / spread) : 1;
}

/*
 * Every kind of column is brought near the range of a bit: a sparse number has a typical value of
 * 1 where present, and a dense one a standard deviation of 1/2. `total` excludes missing values.
 */
static Scaling choose_scaling(const Moments *moments, uint32_t total) {
    double shift = moments->sum / moments->vectors;
    double mean = moments->first + shift;
    double variance = fmax(moments->squares / moments->vectors - shift * shift, 0);
    double share = (double)moments->vectors / MD_MAX(total, moments->vectors);

    if (!moments->graded)
        return (Scaling){0};
    if (share <= 0.5)
        return (Scaling){.scale = inverse_spread(sqrt(variance + mean * mean))};
    return (Scaling){true, (float)(share * mean),
                     inverse_spread(2 * sqrt(share * (variance + (1 - share) * mean * mean)))};
}

static Scaling scaling_of(const Corpus *corpus, const Moments *moments, uint32_t feature,
                          uint32_t total, const Vocabulary *start) {
    uint64_t key = corpus->feature_key[feature];
    uint32_t column = start ? keymap_find(&start->index, key) : MD_NONE;
    uint32_t missing =
        keymap_find(&corpus->feature_index, key_make(key_identity(key), KEY_MISSING));

    if (column != MD_NONE) {
        bool centred = column < start->centred;

        return (Scaling){centred, centred ? start->centre[column] : 0, start->scale[column]};
    }
    return choose_scaling(&moments[feature],
                          total - (missing == MD_NONE ? 0 : moments[missing].vectors));
}

/* The features that get a column, commonest first. */
static uint32_t choose_features(Ranked *chosen, const Corpus *corpus, const Moments *moments) {
    uint32_t count = 0;
    uint32_t repeated = 0;

    for (uint32_t f = 0; f < corpus->feature_index.count; f++)
        if (moments[f].vectors > 0) {
            chosen[count++] = (Ranked){MD_NONE - moments[f].vectors, corpus->feature_key[f], f};
            repeated += moments[f].vectors > 1;
        }
    sort_ranked(chosen, count);
    if (count > ROOM_FOR_SINGLETONS && repeated > 0)
        count = repeated;
    return MD_MIN(count, corpus->options.max_features);
}

void vocabulary_learn(Vocabulary *out, const Corpus *corpus, const bool *held_out,
                      const Vocabulary *start) {
    uint32_t total;
    Moments *moments = measure(&total, corpus, held_out);
    Ranked *chosen = MD_NEW(Ranked, corpus->feature_index.count);
    uint32_t count = choose_features(chosen, corpus, moments);

    if (count == 0)
        md_raise(FAULT_DATA, "Is the right column given as the features?",
                 "every training row's features are empty or zero");
    *out = (Vocabulary){.named = corpus->named,
                        .width = corpus->width,
                        .count = count,
                        .key = MD_NEW(uint64_t, count),
                        .centre = MD_NEW(float, count),
                        .scale = MD_NEW(float, count)};

    /* Centred columns first, then by key: positional rows are then mapped nearly in order. */
    for (uint32_t i = 0; i < count; i++)
        chosen[i].major = !scaling_of(corpus, moments, chosen[i].index, total, start).centred;
    sort_ranked(chosen, count);
    for (uint32_t column = 0; column < count; column++) {
        uint32_t feature = chosen[column].index;
        Scaling scaling = scaling_of(corpus, moments, feature, total, start);

        out->key[column] = corpus->feature_key[feature];
        out->centred += scaling.centred;
        out->centre[column] = scaling.centre;
        out->scale[column] = scaling.scale;
        if (corpus->named) {
            string_list_add(&out->name, span_at(&corpus->feature_name, feature));
            string_list_add(&out->category, span_at(&corpus->feature_category, feature));
        }
    }
    vocabulary_index(out);
    md_free(moments);
    md_free(chosen);
}
