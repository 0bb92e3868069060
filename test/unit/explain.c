/* Average linkage against a plain implementation, and every explanation under the sanitizers. */
#include "support/generated.h"
#include "support/testing.h"

#include "core/arrays.h"
#include "core/conformal.h"
#include "core/explain/explain.h"
#include "core/explain/groups.h"
#include "core/explain/linkage.h"

#define ITEMS 40

static double mean_distance(const float *distances, const uint32_t *cluster, uint32_t a,
                            uint32_t b) {
    double sum = 0;
    double pairs = 0;

    for (uint32_t i = 0; i < ITEMS; i++)
        for (uint32_t j = 0; cluster[i] == a && j < ITEMS; j++)
            if (cluster[j] == b) {
                sum += distances[pair_index(i, j)];
                pairs++;
            }
    return pairs > 0 ? sum / pairs : INFINITY;
}

static bool merge_nearest(uint32_t *cluster, const float *distances, double limit) {
    uint32_t kept = MD_NONE;
    uint32_t gone = MD_NONE;

    for (uint32_t a = 0; a < ITEMS; a++)
        for (uint32_t b = a + 1; b < ITEMS; b++)
            if (mean_distance(distances, cluster, a, b) < limit) {
                limit = mean_distance(distances, cluster, a, b);
                kept = a;
                gone = b;
            }
    for (uint32_t i = 0; i < ITEMS; i++)
        cluster[i] = cluster[i] == gone ? kept : cluster[i];
    return kept != MD_NONE;
}

static void linkage_merges_as_the_plain_method_does(void **state) {
    for (int seed = 0; seed < 8; seed++) {
        Rng rng = rng_stream(seed, 0);
        float *distances = random_floats(pair_index(ITEMS, 0), &rng);
        float cut = -0.9f + 0.15f * (float)seed;
        uint32_t expected[ITEMS];
        uint32_t found[ITEMS];

        for (uint32_t i = 0; i < ITEMS; i++)
            expected[i] = i;
        while (merge_nearest(expected, distances, cut))
            continue;
        link_by_average(found, distances, ITEMS, cut);
        assert_memory_equal(found, expected, sizeof(found));
    }
}

static void linkage_ends_when_all_distances_tie(void **state) {
    uint32_t found[ITEMS];
    uint32_t one_cluster[ITEMS] = {0};

    link_by_average(found, array_of_ones(pair_index(ITEMS, 0)), ITEMS, 2);
    assert_memory_equal(found, one_cluster, sizeof(found));
}

static RawRow edited(const RawRow *row, const Path *path) {
    RawRow out = {.named = row->named, .width = row->width};

    raw_row_reserve(&out, row->count + path->count);
    for (uint32_t i = 0; i < row->count + path->count; i++) {
        Setting setting = i < row->count ? setting_at(row, i) : path->steps[i - row->count].edit.to;

        for (uint32_t s = 0; i < row->count && s < path->count; s++)
            setting.value = path->steps[s].edit.from.key == setting.key ? 0 : setting.value;
        out.key[out.count] = setting.key;
        out.value[out.count] = setting.value;
        out.count += setting.value != 0;
    }
    return out;
}

static void check_row(Scorer *scorer, const RawRow *row) {
    Path drift = explain_drift(scorer, row, MD_NONE);
    Path verdict = explain_verdict(scorer, row, MD_NONE);
    RawRow after = edited(row, &drift);

    assert_true(drift.count > 0);
    scorer_load(scorer, &after);
    assert_true(scorer_drift(scorer).value == drift.steps[drift.count - 1].after.shown);

    scorer_load(scorer, row);

    uint32_t side = scorer_side(scorer);

    after = edited(row, &verdict);
    scorer_load(scorer, &after);
    assert_int_equal(scorer_side(scorer) != side, verdict.count > 0);
}

static void edits_give_what_they_promise(void **state) {
    for (Method method = 0; method <= METHOD_DREAM; method++)
        for (Shape shape = SHAPE_BITS; shape <= SHAPE_TOKENS; shape++) {
            Scorer *scorer = scorer_create(generated_model(method, shape, shape != SHAPE_BITS));
            Rng rng = rng_stream(method, shape);

            for (uint32_t kind = 0; kind <= GENERATED_KINDS; kind++)
                check_row(scorer, generated_row(shape, kind, &rng));
        }
}

static void groups_hold_every_row_once(void **state) {
    for (Shape shape = SHAPE_BITS; shape <= SHAPE_TOKENS; shape++) {
        Scorer *scorer = scorer_create(generated_model(METHOD_TREES, shape, true));
        Corpus *corpus = MD_NEW(Corpus, 1);
        Rng rng = rng_stream(1, shape);
        uint64_t rows = 0;

        for (uint32_t i = 0; i < 60; i++)
            corpus_add(corpus, generated_row(shape, GENERATED_KINDS + i % 2, &rng), LABEL_UNKNOWN);

        Groups groups = groups_find(corpus, scorer);

        for (uint32_t g = 0; g < groups.count; g++) {
            rows += groups.group[g].rows;
            assert_int_equal(groups.group_of[groups.group[g].representative], g);
            assert_true(group_traits(&groups.group[g], corpus, scorer).count > 0);
        }
        assert_int_equal(rows, 60);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(linkage_merges_as_the_plain_method_does),
        TEST(linkage_ends_when_all_distances_tie),
        TEST(edits_give_what_they_promise),
        TEST(groups_hold_every_row_once),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
