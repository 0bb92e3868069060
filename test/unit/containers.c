/* Sorting, and the filter that remembers training rows. */
#include "core/arrays.h"
#include "core/history.h"
#include "core/rng.h"
#include "support/testing.h"

static uint64_t packed(Ranked item) {
    return item.major << 40 | item.minor << 20 | item.index;
}

static void check_sort(size_t count, uint64_t distinct, Rng *rng) {
    Ranked *items = MD_NEW(Ranked, count);
    uint64_t *keys = MD_NEW(uint64_t, count);

    for (size_t i = 0; i < count; i++) {
        items[i] = (Ranked){rng_below(rng, distinct), rng_below(rng, distinct),
                            (uint32_t)rng_below(rng, distinct)};
        keys[i] = packed(items[i]);
    }
    sort_keys(keys, count);

    /* The second time they are in order already. */
    for (int time = 0; time < 2; time++) {
        sort_ranked(items, count);
        for (size_t i = 0; i < count; i++)
            assert_int_equal(packed(items[i]), keys[i]);
    }
}

static void sorting_agrees_with_qsort(void **state) {
    Rng rng = {1};

    for (size_t count = 0; count < 300; count++)
        for (uint64_t distinct = 1; distinct < 2000; distinct *= 3)
            check_sort(count, distinct, &rng);
    check_sort(70000, 50, &rng);
}

static void a_long_sort_can_be_cancelled(void **state) {
    host.cancel_at = 1;
    assert_raises(FAULT_LIBRARY, "cancelled", sort_ranked(MD_NEW(Ranked, 100000), 100000));
}

static void history_knows_new_rows_after_a_large_training(void **state) {
    const uint64_t examples = 300000;
    History history = {0};
    int mistaken = 0;

    /* Each example adds its vector and its labelled vector. */
    history_begin(&history, NULL, examples);
    for (uint64_t i = 0; i < 2 * examples; i++)
        history_add(&history, mix64(i));
    for (uint64_t i = 0; i < 10000; i++) {
        assert_true(history_has(&history, mix64(i * 60)));
        mistaken += history_has(&history, mix64(2 * examples + i));
    }
    assert_in_range(mistaken, 0, 150);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(sorting_agrees_with_qsort),
        TEST(a_long_sort_can_be_cancelled),
        TEST(history_knows_new_rows_after_a_large_training),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
