/* Long rows scored from an anchor against the same rows scored whole. */
#include "core/scorer.h"
#include "support/generated.h"
#include "support/testing.h"

enum { WIDTH = 900 };

/* A third are bits, a third rare numbers and a third dense ones. */
static float draw_value(uint32_t position, Rng *rng) {
    float number = (float)rng_uniform(rng) + 0.1f;

    if (position % 3 == 0)
        return (float)rng_below(rng, 2);
    return position % 3 == 1 && rng_below(rng, 20) > 0 ? 0 : number;
}

static const RawRow *row_of(RawRow *row, const float *values) {
    raw_row_reserve(row, WIDTH + 1);
    row->width = WIDTH;
    row->count = 0;
    for (uint32_t i = 0; i < WIDTH; i++) {
        row->key[row->count] = key_make(i, KEY_NUMBER);
        row->value[row->count] = values[i];
        row->count += values[i] != 0;
    }
    return row;
}

static void a_wandering_row_scores_as_it_does_alone(void **state) {
    Options options = options_of("hidden=64 hidden=8 epochs=1 trees=2");
    Corpus *corpus = corpus_create(&options, true);
    float values[WIDTH];
    RawRow row = {0};
    Rng rng = {1};

    for (uint32_t r = 0; r < 200; r++) {
        for (uint32_t i = 0; i < WIDTH; i++)
            values[i] = draw_value(i, &rng);
        corpus_add(corpus, row_of(&row, values), r % 2 ? LABEL_BENIGN : LABEL_UNKNOWN);
    }

    Model *model = model_fit(corpus, NULL);
    Scorer *near = scorer_create(model);
    Scorer *whole = scorer_create(model);
    Anchor *anchor = anchor_create(model->vocabulary.count);

    for (uint32_t step = 0; step < 300; step++) {
        for (uint32_t edits = step % 4; edits > 0; edits--) {
            uint32_t position = rng_below(&rng, WIDTH);

            values[position] = draw_value(position, &rng);
        }
        scorer_load_near(near, row_of(&row, values), anchor);
        scorer_load(whole, &row);
        assert_non_null(near->anchor);
        for (uint32_t k = 0; k < embedding_width(model); k++)
            assert_close(scorer_embedding(near)[k], scorer_embedding(whole)[k], 1e-3);
        for (uint32_t r = 0; r < model->references.count; r++)
            assert_close(scorer_reference_distances(near)[r], scorer_reference_distances(whole)[r],
                         1e-5);

        /* Loading it plainly keeps nothing that came from the anchor. */
        scorer_load(near, &row);
        assert_true(scorer_drift(near).value == scorer_drift(whole).value);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(a_wandering_row_scores_as_it_does_alone)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
