/* What gradients.c cannot check of the adaptation methods: the parts of their scores. */
#include "core/adapt/dream.h"
#include "core/adapt/evasion.h"
#include "core/arrays.h"
#include "core/logits.h"
#include "support/generated.h"
#include "support/testing.h"

static void the_slope_of_the_head_matches_finite_differences(void **state) {
    const float nudge = 1e-3f;
    Rng rng = {1};

    for (Shape shape = SHAPE_BITS; shape <= SHAPE_NUMBERS; shape++) {
        Model *model = generated_model(METHOD_HCC, shape, false);
        Scorer *scorer = scorer_create(model);
        float *direction = random_floats(class_count(&model->classes), &rng);
        float slope[GENERATED_WIDTH * 2], unused[GENERATED_WIDTH * 2];
        double sum = 0, steepest = 0;

        scorer_load(scorer, generated_row(shape, 2, &rng));
        for (uint32_t c = 0; c < class_count(&model->classes); c++)
            sum += direction[c] * scorer_head(scorer)[c];

        SparseRow row = *scorer_scaled(scorer);

        double start = head_slope(slope, model, &row, direction);

        assert_close(start, sum, 2e-4); /* the scorer rounds a layer's inputs to 16 bits */
        for (uint32_t i = 0; i < row.count; i++) {
            row.value[i] += nudge;
            assert_close((head_slope(unused, model, &row, direction) - start) / nudge, slope[i],
                         1e-2);
            row.value[i] -= nudge;
            steepest = fmax(steepest, fabsf(slope[i]));
        }
        assert_true(steepest > 0.1);
    }
}

static double class_probability(const float *logits, uint32_t c) {
    return c == 0 ? sigmoid(-logits[0]) : sigmoid(logits[0]) * sigmoid(logits[c] - logits[3 - c]);
}

static void disagreement_is_the_cross_entropy_of_the_classes(void **state) {
    const float own[] = {0.7f, -1, 0.5f}, other[] = {-2, 1.5f, 0.2f};
    Classes classes = {.hierarchical = true, .name.count = 3};
    float gradient[6];
    double plain = 0;

    for (uint32_t c = 0; c < 3; c++)
        plain -= class_probability(own, c) * log(class_probability(other, c));
    assert_close(disagreement(gradient, gradient + 3, own, other, &classes), plain, 1e-6);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(the_slope_of_the_head_matches_finite_differences),
        TEST(disagreement_is_the_cross_entropy_of_the_classes),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
