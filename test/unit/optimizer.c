/* The optimisers against the textbook. */
#include "core/optimizer.h"
#include "support/generated.h"
#include "support/testing.h"

#define COUNT 37
#define STEPS 200

static void adam_matches_the_textbook(void **state) {
    const double rate = 0.01;
    Rng rng = {1};
    Optimizer optimizer = {.kind = OPTIMIZER_ADAM};
    Parameters parameters = optimizer_track(&optimizer, random_floats(COUNT, &rng), COUNT);
    double weight[COUNT], mean[COUNT] = {0}, variance[COUNT] = {0};

    for (int i = 0; i < COUNT; i++)
        weight[i] = parameters.value[i];
    for (int step = 1; step <= STEPS; step++) {
        float *gradient = random_floats(COUNT, &rng);

        /* Where gradients are tiny or absent, epsilon and the momentum decide. */
        gradient[0] *= 1e-8f;
        gradient[1] *= (float)(step < 5);
        gradient[2] = 0;
        optimizer_advance(&optimizer, rate);
        optimizer_apply(&optimizer, &parameters, 0, gradient, 20);
        optimizer_apply(&optimizer, &parameters, 20, gradient + 20, COUNT - 20);
        for (int i = 0; i < COUNT; i++) {
            mean[i] = 0.9 * mean[i] + 0.1 * gradient[i];
            variance[i] = 0.999 * variance[i] + 0.001 * gradient[i] * gradient[i];
            weight[i] -= rate * mean[i] / (1 - pow(0.9, step)) /
                         (sqrt(variance[i] / (1 - pow(0.999, step))) + 1e-8);
            assert_close(parameters.value[i], weight[i], 2e-5);
        }
    }
}

static void sgd_steps_against_the_gradient(void **state) {
    Optimizer optimizer = {.kind = OPTIMIZER_SGD};
    float weight[] = {1, 2, 3};
    Parameters parameters = optimizer_track(&optimizer, weight, 3);

    optimizer_advance(&optimizer, 0.5);
    optimizer_apply(&optimizer, &parameters, 1, (float[]){1, -4}, 2);
    assert_memory_equal(weight, ((float[]){1, 1.5f, 5}), sizeof(weight));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(adam_matches_the_textbook),
        TEST(sgd_steps_against_the_gradient),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
