/* The stored form of models: whatever decodes must be safe to score and to continue. */
#include "core/arrays.h"
#include "core/conformal.h"
#include "support/generated.h"
#include "support/testing.h"

#define MUTANTS 1200
#define REFIT_ONE_IN 25

typedef struct Bytes {
    uint8_t *start;
    size_t size;
} Bytes;

static Bytes encode(Model *model) {
    Codec codec = {.subject = "model"};

    model_codec(&codec, model);
    codec = (Codec){.subject = "model", .bytes = md_alloc(codec.at), .size = codec.at};
    model_codec(&codec, model);
    return (Bytes){codec.bytes, codec.size};
}

static Model *decode(Bytes bytes) {
    Model *model = MD_NEW(Model, 1);

    model_codec(&(Codec){"model", true, bytes.start, bytes.size}, model);
    return model;
}

/* So small that most of its bytes are structure, not weights. */
static Model *tiny_model(Method method, Shape shape, bool hierarchical) {
    static const char *const tiny[] = {
        [METHOD_AUTO] = "hidden=3 hidden=2 epochs=1 trees=2 target_fpr=0.5",
        [METHOD_CADE] = "method=cade hidden=3 epochs=1 unknown_families=x",
        [METHOD_HCC] = "method=hcc hidden=2 epochs=1",
        [METHOD_TREES] = "method=trees trees=2",
    };
    Options options = options_of(tiny[method]);

    options.max_features = 12;
    options.reference_rows = 12;
    options.given |= option_bit(option_find("reference_rows"));
    options.given |= option_bit(option_find("max_features"));

    Model *first = model_fit(generated_corpus(&options, shape, hierarchical, 130, 1), NULL);

    return model_fit(generated_corpus(&options, shape, hierarchical, 140, 1), first);
}

static void for_models(void (*check)(Model *model, Shape shape)) {
    check(tiny_model(METHOD_AUTO, SHAPE_TOKENS, true), SHAPE_TOKENS);
    check(tiny_model(METHOD_CADE, SHAPE_NUMBERS, true), SHAPE_NUMBERS);
    check(tiny_model(METHOD_HCC, SHAPE_BITS, false), SHAPE_BITS);
    check(tiny_model(METHOD_TREES, SHAPE_NUMBERS, true), SHAPE_NUMBERS);
}

/* The sum of every score of a few rows. */
static double score_all(const Model *model, Shape shape) {
    Scorer *scorer = scorer_create(model);
    float *distances = MD_NEW(float, class_count(&model->classes));
    Rng rng = {3};
    double sum = 0;

    for (uint32_t kind = 0; kind < 3; kind++) {
        scorer_load(scorer, generated_row(shape, kind, &rng));

        Drift drift = scorer_drift(scorer);
        Prediction prediction = scorer_predict(scorer);

        scorer_class_distances(distances, scorer);
        sum += drift.value + drift_p_value(model, drift.value) + drift_cut(model) +
               prediction.p_class + scorer_pseudo_loss(scorer) + distances[1] +
               scorer_credibility(scorer).confidence + scorer_class_probability(scorer, 1) +
               (double)strlen(string_at(&model->classes.name, drift.nearest_class)) +
               (double)strlen(string_at(&model->classes.name, prediction.class_index));
    }
    return sum;
}

static Model *continue_model(const Model *start, Shape shape) {
    Options given = {0};

    if (start->options.method != METHOD_TREES)
        option_add_number(&given, option_find("epochs"), 1);
    if (!model_is_published(start))
        option_add_number(&given, option_find("trees"), 1);

    Options options = options_inherit(&given, &start->options);

    return model_fit(generated_corpus(&options, shape, start->classes.hierarchical, 150, 1), start);
}

static void assert_same_bytes(Bytes a, Bytes b) {
    assert_int_equal(a.size, b.size);
    assert_memory_equal(a.start, b.start, a.size);
}

static void check_round_trip(Model *model, Shape shape) {
    Model *decoded = decode(encode(model));

    assert_same_bytes(encode(decoded), encode(model));
    assert_true(score_all(decoded, shape) == score_all(model, shape));
    assert_same_bytes(encode(continue_model(decoded, shape)), encode(continue_model(model, shape)));
}

static void a_decoded_model_scores_and_continues_as_before(void **state) {
    for_models(check_round_trip);
}

static void check_lengths(Model *model, Shape shape) {
    Bytes whole = encode(model);

    for (size_t size = 0; size <= whole.size + 1; size += size < 4000 ? 1 : 1 + size % 61) {
        uint64_t mark = host_mark();
        Bytes cut = {md_alloc(size), size};

        memcpy(cut.start, whole.start, MD_MIN(size, whole.size));
        if (size != whole.size)
            assert_raises(FAULT_CORRUPT, "invalid model", decode(cut));
        host_release(mark);
    }

    Bytes longer = {md_alloc(whole.size + 1), whole.size + 1};

    memcpy(longer.start, whole.start, whole.size);
    assert_raises(FAULT_CORRUPT, "bad length", decode(longer));
}

static void any_other_length_is_refused(void **state) {
    for_models(check_lengths);
}

/* Counts and indexes are small numbers: those are preferred, and are often moved by one. */
static void mutate(Bytes bytes, Rng *rng) {
    /* The last five are the largest float, its negative, infinity, NaN and -1. */
    static const uint32_t edges[] = {0,          1,          2,          1000,
                                     INT32_MAX,  1U << 31,   UINT32_MAX, 0x7f7fffff,
                                     0xff7fffff, 0x7f800000, 0x7fc00000, 0xbf800000};
    uint32_t word = 0;
    uint8_t *at = NULL;

    for (int tries = rng_below(rng, 2) ? 50 : 1; tries > 0 && word - 1 > 1000; tries--) {
        at = bytes.start + 4 * rng_below(rng, bytes.size / 4);
        memcpy(&word, at, sizeof(word));
    }

    const uint32_t choices[] = {word + 1, word - 1, word ^ 1U << rng_below(rng, 32),
                                edges[rng_below(rng, MD_LENGTH(edges))]};

    memcpy(at, &choices[rng_below(rng, MD_LENGTH(choices))], sizeof(word));
}

static bool survives(Bytes mutant, Shape shape, bool refit) {
    Model *volatile model = NULL;

    if (RAISES(model = decode(mutant))) {
        assert_int_equal(host.fault, FAULT_CORRUPT);
        return false;
    }
    if (RAISES(score_all(model, shape)))
        assert_int_equal(host.fault, FAULT_DATA);
    if (refit)
        (void)RAISES(encode(continue_model(model, shape)));
    return true;
}

static void check_mutants(Model *model, Shape shape) {
    Bytes whole = encode(model);
    Rng rng = {shape};
    uint32_t decoded = 0;

    host.largest_size = (size_t)1 << 24;
    for (uint32_t i = 0; i < MUTANTS; i++) {
        uint64_t mark = host_mark();
        Bytes mutant = {array_copy(whole.start, whole.size), whole.size};

        for (uint32_t changes = 0; changes <= i % 2; changes++)
            mutate(mutant, &rng);
        decoded += survives(mutant, shape, i % REFIT_ONE_IN == 0);
        host_release(mark);
    }
    assert_in_range(decoded, MUTANTS / 10, MUTANTS - MUTANTS / 10);
}

static void no_mutant_crashes(void **state) {
    for_models(check_mutants);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_decoded_model_scores_and_continues_as_before),
        TEST(any_other_length_is_refused),
        TEST(no_mutant_crashes),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
