/* Our own logarithm against the C library's, over the whole range of floats. */
#include <float.h>

#include "core/vocabulary.h"
#include "support/testing.h"

static void it_is_log1p_within_rounding(void **state) {
    float previous = 0;

    for (int step = -30000; step <= 38500; step++) {
        float value = (float)pow(10, step / 1000.0);
        float compressed = compress_value(value);

        assert_close(compressed / log1p((double)value), 1, 4e-7);
        assert_true(compressed > previous);
        assert_true(compress_value(-value) == -compressed);
        previous = compressed;
    }
}

static void it_keeps_zero_and_missing_values(void **state) {
    assert_true(compress_value(0) == 0);
    assert_true(isnan(compress_value(NAN)));
    assert_close(compress_value(FLT_MAX), log((double)FLT_MAX), 1e-6);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(it_is_log1p_within_rounding),
        TEST(it_keeps_zero_and_missing_values),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
