/* The contrastive losses against their equations, pair by pair. gradients.c checks the slopes. */
#include "core/losses.h"
#include "support/generated.h"
#include "support/testing.h"

#define MOST_ROWS 24
#define WIDTH 7
#define WEIGHT 0.7

typedef enum Relation { SAME_FAMILY, SAME_SIDE, OTHER_SIDE, RELATIONS } Relation;

/* Hierarchical classes are benign, no family, a, b and c. Otherwise all four are families. */
static Relation relation(bool hierarchical, uint32_t a, uint32_t b) {
    if (!hierarchical)
        return a == b ? SAME_FAMILY : OTHER_SIDE;
    if ((a == 0) != (b == 0))
        return OTHER_SIDE;
    return a == b && a >= 2 ? SAME_FAMILY : SAME_SIDE;
}

static double squared_distance(const Batch *batch, size_t i, size_t j) {
    double sum = 0;

    for (size_t k = 0; k < WIDTH; k++)
        sum += pow(batch->embedding[i * WIDTH + k] - batch->embedding[j * WIDTH + k], 2);
    return sum;
}

static double plain_hierarchy(const Batch *batch, bool hierarchical, double margin) {
    double loss = 0;

    for (size_t i = 0; i < batch->size; i++) {
        double sum[RELATIONS] = {0}, count[RELATIONS] = {0};

        for (size_t j = 0; j < batch->size; j++) {
            Relation r = relation(hierarchical, batch->example[i]->class_index,
                                  batch->example[j]->class_index);

            sum[r] += squared_distance(batch, i, j);
            count[r] += i != j;
        }
        if (count[SAME_FAMILY] > 0)
            loss += sum[SAME_FAMILY] / count[SAME_FAMILY];
        if (count[SAME_SIDE] > 0)
            loss += fmax(0, sum[SAME_SIDE] / count[SAME_SIDE] - margin);
        if (count[OTHER_SIDE] > 0)
            loss += fmax(0, 2 * margin - sum[OTHER_SIDE] / count[OTHER_SIDE]);
    }
    return loss / batch->size;
}

static double plain_pairs(const Batch *batch, bool hierarchical, double margin) {
    size_t pairs = batch->size / 2;
    double loss = 0;

    for (size_t i = 0; i < pairs; i++) {
        uint32_t c = batch->example[i]->class_index;
        bool akin = c == batch->example[pairs + i]->class_index && !(hierarchical && c == 1);
        double distance = sqrt(squared_distance(batch, i, pairs + i));

        loss += akin ? distance : fmax(0, margin - distance);
    }
    return loss / (double)pairs;
}

/* One term meets many batches, small enough that each kind of partner is sometimes absent. */
static void compare(LossTerm *(*create)(const Trainer *, double, double),
                    double (*plain)(const Batch *, bool, double), double margin) {
    Options options = options_of("");
    Rng rng = {1};

    for (int hierarchical = 0; hierarchical < 2; hierarchical++) {
        Corpus *corpus = generated_corpus(&options, SHAPE_BITS, hierarchical, 20, 1);
        Trainer trainer = {.dataset = dataset_prepare(MD_NEW(Model, 1), corpus, NULL),
                           .batch_size = MOST_ROWS};
        LossTerm *term = create(&trainer, WEIGHT, margin);

        for (uint32_t trial = 0; trial < 300; trial++) {
            Example examples[MOST_ROWS] = {0};
            const Example *rows[MOST_ROWS];
            uint32_t size = 2 + 2 * (trial % (MOST_ROWS / 2));
            Batch batch = {size, WIDTH, rows, random_floats((size_t)size * WIDTH, &rng),
                           MD_NEW(float, (size_t)size *WIDTH)};

            for (uint32_t i = 0; i < size; i++) {
                examples[i].class_index = rng_below(&rng, class_count(trainer.dataset->classes));
                rows[i] = &examples[i];
            }
            assert_close(term->apply(term, &batch), WEIGHT * plain(&batch, hierarchical, margin),
                         1e-5);
        }
    }
}

static void hierarchy_matches_the_pair_matrix(void **state) {
    /* Squared distances are near 4.7, so each margin puts one of the hinges among them. */
    compare(loss_of_hierarchy, plain_hierarchy, 2.3);
    compare(loss_of_hierarchy, plain_hierarchy, 4.7);
}

static void pairs_match_their_equation(void **state) {
    compare(loss_of_pairs, plain_pairs, 2.2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(hierarchy_matches_the_pair_matrix),
        TEST(pairs_match_their_equation),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
