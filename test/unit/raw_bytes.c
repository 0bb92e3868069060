/* The byte functions stay within their memory, and look for interrupts all along the way. */
#include "core/raw/bytes.h"
#include "core/raw/sequence.h"
#include "core/rng.h"
#include "support/testing.h"

#define FUNCTIONS 9

static Bytes some_bytes(uint32_t size, uint32_t kinds) {
    uint8_t *start = MD_NEW(uint8_t, size);
    Rng rng = {size};

    for (uint32_t i = 0; i < size; i++)
        start[i] = (uint8_t)rng_below(&rng, kinds);
    return (Bytes){start, size};
}

static void run(uint32_t function, Bytes bytes) {
    uint32_t count;

    if (function < MAX_BYTE_GRAM)
        bytes_top_grams(&count, bytes, function + 1, 50);
    else if (function == 4)
        bytes_gram_histogram(MD_NEW(uint32_t, 77), 77, bytes, 4);
    else if (function == 5)
        bytes_entropy(bytes);
    else if (function == 6)
        bytes_entropy_series(MD_NEW(float, entropy_window_count(bytes, 16, 5)), bytes, 16, 5);
    else if (function == 7)
        bytes_compression_ratio(bytes);
    else
        bytes_image(MD_NEW(float, 3), 3, 1, bytes);
}

static void results_add_up_at_every_small_size(void **state) {
    for (uint32_t size = 0; size < 300; size += 1 + size / 20) {
        uint64_t mark = host_mark();
        Bytes bytes = some_bytes(size, size % 2 ? 1 : 256);

        for (uint32_t function = MAX_BYTE_GRAM; function < FUNCTIONS; function++)
            run(function, bytes);
        for (uint32_t n = 1; n <= MAX_BYTE_GRAM; n++) {
            uint32_t count;
            uint32_t total = 0;
            const GramCount *grams = bytes_top_grams(&count, bytes, n, 1000);

            for (uint32_t i = 0; i < count; i++)
                total += grams[i].count;
            assert_int_equal(total, size >= n ? size - n + 1 : 0);
        }
        host_release(mark);
    }
}

static void every_function_can_be_cancelled_late(void **state) {
    enum { STRETCHES = 16 };

    for (uint32_t kinds = 1; kinds <= 256; kinds += 255) {
        Bytes bytes = some_bytes(STRETCHES * BYTES_PER_CHECK, kinds);

        for (volatile uint32_t function = 0; function < FUNCTIONS; function++) {
            host.cancel_at = host.checks + STRETCHES;
            assert_raises(FAULT_LIBRARY, "cancelled", run(function, bytes));
        }
    }
}

static void a_sequence_can_be_cancelled(void **state) {
    static Sequence sequence = {.n = 2};

    host.cancel_at = 3;
    assert_raises(FAULT_LIBRARY, "cancelled",
                  for (uint32_t i = 0; i < 100000; i++) sequence_add(&sequence, i % 7));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(results_add_up_at_every_small_size),
        TEST(every_function_can_be_cancelled_late),
        TEST(a_sequence_can_be_cancelled),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
