/* Whole trainings: cancellation at every point, divergence, and what a warm start keeps. */
#include "core/dataset.h"
#include "support/generated.h"
#include "support/testing.h"

static void training_can_be_cancelled_anywhere(void **state) {
    Options options = options_of("method=hcc hidden=4 epochs=10 batch_size=32 threads=2");
    Corpus *corpus = generated_corpus(&options, SHAPE_TOKENS, true, 100, 1);
    float loss = model_fit(corpus, NULL)->curve.loss[9];
    uint64_t checks = host.checks;

    /* At least one for each row that is scaled, encoded, embedded and made a reference. */
    assert_true(checks > 4 * 80);
    for (uint64_t at = 1; at <= checks; at += 23) {
        uint64_t mark = host_mark();

        host.checks = 0;
        host.cancel_at = at;
        assert_raises(FAULT_LIBRARY, "cancelled", model_fit(corpus, NULL));
        host_release(mark);
    }
    host.cancel_at = 0;
    assert_true(model_fit(corpus, NULL)->curve.loss[9] == loss);
}

/* A ReLU hides NaN from the loss, and the last step's damage shows in no loss at all. */
static void any_learning_rate_gives_a_sound_model_or_says_it_diverged(void **state) {
    static const char *const recipes[] = {
        "method=hcc hidden=6 hidden=3 epochs=1", "method=hcc hidden=6 hidden=3 epochs=2",
        "method=hcc hidden=6 hidden=3 epochs=6", "method=cade hidden=6 epochs=1 batch_size=400"};
    volatile int diverged = 0;

    for (size_t r = 0; r < MD_LENGTH(recipes); r++) {
        Options options = options_of(recipes[r]);
        Corpus *corpus = generated_corpus(&options, SHAPE_BITS, true, 110, 1);

        for (int power = 0; power <= 40; power++) {
            corpus->options.learning_rate = pow(2.5, power) / 100;
            if (RAISES(model_codec(&(Codec){.subject = "model"}, model_fit(corpus, NULL)))) {
                check_raised(true, FAULT_DIVERGED, "training diverged", __FILE__, __LINE__);
                diverged++;
            }
        }
    }
    assert_in_range(diverged, 10, 150);
}

static Model *fit_rows(const char *pairs, uint32_t rows, const Model *start) {
    Options options = options_of(pairs);

    return model_fit(generated_corpus(&options, SHAPE_TOKENS, true, rows, 1), start);
}

/* More rows bring more columns, so every column moves. */
static void a_warm_start_begins_where_its_start_ended(void **state) {
    Model *start = fit_rows("method=hcc hidden=8 hidden=4 epochs=5 batch_size=32", 150, NULL);
    Model *next =
        fit_rows("method=hcc hidden=8 hidden=4 warm_epochs=1 warm_learning_rate=1e-12", 200, start);
    Scorer *before = scorer_create(start);
    Scorer *after = scorer_create(next);
    Rng rng = {1};

    assert_true(next->vocabulary.count > start->vocabulary.count);
    for (uint32_t kind = 0; kind < GENERATED_KINDS; kind++) {
        RawRow *row = generated_row(SHAPE_TOKENS, kind, &rng);

        scorer_load(before, row);
        scorer_load(after, row);
        assert_close(scorer_logit(after), scorer_logit(before), 1e-4);
    }
    assert_int_equal(next->history.held_out_count, 30);
    assert_memory_equal(next->history.held_out, start->history.held_out, 30 * sizeof(uint64_t));
}

static void a_vector_with_two_labels_stays_on_one_side_of_the_split(void **state) {
    Options options = options_of("");
    Corpus *corpus = corpus_create(&options, true);
    Rng rng = {1};

    for (int i = 0; i < 200; i++) {
        RawRow *row = generated_row(SHAPE_NUMBERS, 0, &rng);

        corpus_add(corpus, row, LABEL_BENIGN);
        corpus_add(corpus, row, LABEL_UNKNOWN);
    }

    Dataset *dataset = dataset_prepare(MD_NEW(Model, 1), corpus, NULL);
    bool trains[200] = {0};

    assert_int_equal(dataset->training_count, 320);
    for (uint32_t i = 0; i < dataset->count; i++)
        if (i < dataset->training_count)
            trains[dataset->examples[i].vector] = true;
        else
            assert_false(trains[dataset->examples[i].vector]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(training_can_be_cancelled_anywhere),
        TEST(any_learning_rate_gives_a_sound_model_or_says_it_diverged),
        TEST(a_warm_start_begins_where_its_start_ended),
        TEST(a_vector_with_two_labels_stays_on_one_side_of_the_split),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
