#include "core/explain/traits.h"

#include <math.h>

#include "core/arrays.h"

/* Smaller differences are rounding. */
#define LEAST_STRENGTH 1e-5f

void tally_add(Tally *tally, const RawRow *row, double rows) {
    float one = compress_value(1);

    tally->rows += rows;
    for (uint32_t i = 0; i < row->count; i++) {
        size_t known = tally->index.count;
        uint32_t at = keymap_intern(&tally->index, row->key[i]);

        if (at == known) {
            ARRAY_RESERVE(tally->features, tally->capacity, known + 1);
            tally->features[at] = (FeatureSums){row->key[i]};
            if (row->named) {
                string_list_add(&tally->name, row->name[i].name);
                string_list_add(&tally->category, row->name[i].category);
            }
        }
        tally->features[at].values += rows * row->value[i];
        tally->features[at].compressed +=
            rows * (row->value[i] == 1 ? one : compress_value(row->value[i]));
    }
}

/* The reference rows stand in for the training rows. */
static const Tally *training_tally(Scorer *scorer) {
    const Model *model = scorer->model;
    RawRow row = {0};

    if (scorer->training_tally)
        return scorer->training_tally;
    raw_row_reserve(&row, (size_t)model->vocabulary.count + 1);

    void *previous = scorer_begin_part(scorer);
    Tally *tally = MD_NEW(Tally, 1);

    for (uint32_t r = 0; r < model->references.count; r++) {
        md_check_interrupts();
        raw_row_of_reference(&row, model, r);
        tally_add(tally, &row, model->references.rows[r]);
    }
    scorer_end_part(scorer, previous);
    return scorer->training_tally = tally;
}

static FeatureSums sums_of(const Tally *tally, uint64_t key) {
    uint32_t at = keymap_find(&tally->index, key);

    return at == MD_NONE ? (FeatureSums){key} : tally->features[at];
}

/* A number's means are over the rows where it is not missing. */
static FeatureSums means_of(const Tally *tally, uint64_t key) {
    FeatureSums sums = sums_of(tally, key);
    double rows = tally->rows;

    if (key_kind(key) == KEY_NUMBER)
        rows -= sums_of(tally, key_make(key_identity(key), KEY_MISSING)).values;
    if (rows <= 0)
        rows = NAN;
    return (FeatureSums){key, sums.values / rows, sums.compressed / rows};
}

static Trait trait_of(const Tally *tally, const Tally *training, const Vocabulary *vocabulary,
                      uint64_t key) {
    FeatureSums own = means_of(tally, key);
    FeatureSums usual = means_of(training, key);
    uint32_t column = keymap_find(&vocabulary->index, key);
    float scale = column == MD_NONE ? 0 : vocabulary->scale[column];
    double gap = own.compressed - (isnan(usual.compressed) ? 0 : usual.compressed);

    return (Trait){{key, 1},
                   own.values,
                   usual.values,
                   (float)(scale == 0 ? gap / compress_value(1) : gap * scale)};
}

static bool is_stronger(const Trait *a, const Trait *b) {
    return fabsf(a->strength) == fabsf(b->strength) ? a->setting.key < b->setting.key
                                                    : fabsf(a->strength) > fabsf(b->strength);
}

static void offer(Traits *traits, Trait trait) {
    if (!(fabsf(trait.strength) > LEAST_STRENGTH) ||
        (traits->count == MAX_TRAITS && !is_stronger(&trait, &traits->trait[MAX_TRAITS - 1])))
        return;

    uint32_t at = traits->count < MAX_TRAITS ? traits->count++ : MAX_TRAITS - 1;

    for (; at > 0 && is_stronger(&trait, &traits->trait[at - 1]); at--)
        traits->trait[at] = traits->trait[at - 1];
    traits->trait[at] = trait;
}

Traits traits_of(const Tally *tally, Scorer *scorer) {
    const Vocabulary *vocabulary = &scorer->model->vocabulary;
    const Tally *sources[] = {tally, training_tally(scorer)};
    Traits traits = {0};

    for (size_t s = 0; s < MD_LENGTH(sources); s++)
        for (uint32_t at = 0; at < sources[s]->index.count; at++) {
            uint64_t key = sources[s]->features[at].key;

            md_check_interrupts();
            if (s > 0 && keymap_find(&tally->index, key) != MD_NONE)
                continue;

            Trait trait = trait_of(tally, sources[1], vocabulary, key);

            if (vocabulary->named)
                trait.setting.name = (FeatureName){span_at(&sources[s]->name, at),
                                                   span_at(&sources[s]->category, at)};
            offer(&traits, trait);
        }
    return traits;
}
