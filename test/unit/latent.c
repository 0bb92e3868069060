/* Searches among embeddings against plain ones. */
#include "core/latent.h"
#include "core/arrays.h"
#include "core/kernels.h"
#include "core/sketch.h"
#include "support/generated.h"
#include "support/testing.h"

/* Points that spread less along each dimension than the last, in two clumps, with some copies. */
static Points make_points(uint32_t count, uint32_t width, float size, Rng *rng) {
    float *columns = random_floats((size_t)count * width, rng);

    for (size_t k = 0; k < width; k++)
        for (size_t r = 0; r < count; r++) {
            float *value = &columns[k * count + r];

            *value = r % 9 == 8 ? value[-1] : size * (*value / (float)(1 + k) + (float)(r % 2));
        }
    return (Points){count, width, columns, array_of_ones(count)};
}

/* Widen a search step by step. Returns the share of the points that the first step measured. */
static double check_search(Sketch *sketch, Points points, const float *aim, float size) {
    uint32_t *index = MD_NEW(uint32_t, points.count + KEEP_SPARE);
    float *measured = MD_NEW(float, points.count + KEEP_SPARE);
    float *plain = MD_NEW(float, points.count);
    bool *listed = MD_NEW(bool, points.count);
    double first_share = 0;

    for (size_t r = 0; r < points.count; r++)
        for (size_t k = 0; k < points.width; k++)
            plain[r] += powf(aim[k] - points.columns[k * points.count + r], 2);

    float *sorted = array_copy(plain, points.count * sizeof(float));

    sort_floats(sorted, points.count);
    sketch_aim(sketch, aim);
    for (uint32_t rank = 0; rank < points.count; rank = 4 * rank + 1) {
        uint32_t count =
            sketch_measure(index, measured, sketch, sketch_reach(sketch, sorted[rank]));

        for (uint32_t i = 0; i < count; i++) {
            assert_false(listed[index[i]]);
            listed[index[i]] = true;
            assert_close(sqrtf(measured[i]) / size, sqrtf(plain[index[i]]) / size, 3e-4);
        }
        for (uint32_t r = 0; r < points.count; r++)
            assert_true(listed[r] || plain[r] > sorted[rank]);
        first_share = rank == 0 ? (double)count / points.count : first_share;
    }
    return first_share;
}

static void a_sketch_loses_no_point_and_rules_out_most(void **state) {
    static const uint32_t shapes[][2] = {{1, 1},    {3, 70},   {65, 5},    {512, 33},
                                         {513, 64}, {1500, 1}, {2000, 130}};
    Rng rng = {1};

    for (size_t trial = 0; trial < 3 * MD_LENGTH(shapes); trial++) {
        const uint32_t *shape = shapes[trial / 3];
        float size = powf(1000, (float)(trial % 3) - 1);
        Points points = make_points(shape[0], shape[1], size, &rng);
        Points others = make_points(10, shape[1], size, &rng);
        Sketch *sketch = sketch_create(points);
        float *aim = MD_NEW(float, points.width);

        for (uint32_t i = 0; i < 2 * others.count; i++) {
            kernels = kernel_sets[i / 2 % kernel_set_count];
            points_get(aim, i % 2 ? points : others, i % 2 ? rng_below(&rng, points.count) : i / 2);
            assert_true(check_search(sketch, points, aim, size) < 0.05 || points.count < 100);
        }
    }
}

/* The published terms over the nearest references, found by sorting them all. */
static double contrast_by_sorting(Scorer *scorer) {
    const Model *model = scorer->model;
    const References *references = &model->references;
    const float *z = scorer_embedding(scorer);
    Ranked *order = MD_NEW(Ranked, references->count);
    double *distance = MD_NEW(double, references->count);
    double sum[2] = {0}, rows[2] = {0};

    for (uint32_t r = 0; r < references->count; r++) {
        double dot = 0, norm = 0;

        for (size_t k = 0; k < embedding_width(model); k++) {
            double other = references->embedding[k * references->count + r];

            dot += z[k] * other;
            norm += other * other;
            distance[r] += pow(z[k] - other, 2);
        }
        order[r] = (Ranked){.major = rank_of_float((float)(-dot / sqrt(norm))), .index = r};
    }
    sort_ranked(order, references->count);
    for (uint32_t i = 0; i < model->options.neighbors; i++) {
        bool same = (references->class_index[order[i].index] > 0) == scorer_side(scorer);

        sum[same] += distance[order[i].index];
        rows[same]++;
    }
    return (rows[1] ? fmax(0, sum[1] / rows[1] - model->options.margin) : 0) +
           (rows[0] ? fmax(0, 2 * model->options.margin - sum[0] / rows[0]) : 0);
}

static void a_guessed_edge_loses_no_neighbor(void **state) {
    Options options = options_of("method=hcc hidden=12 hidden=24 epochs=1 margin=0.01");
    Model *model = model_fit(generated_corpus(&options, SHAPE_NUMBERS, true, 1500, 1), NULL);
    Scorer *scorer = scorer_create(model);
    Rng rng = {2};

    for (uint32_t i = 0; i < 100; i++) {
        model->options.neighbors = 10 + i;
        scorer_load(scorer, generated_row(SHAPE_NUMBERS, i % 3, &rng));

        double contrast = contrast_by_sorting(scorer);

        assert_true(contrast > 0);
        assert_close(scorer_pseudo_loss(scorer) - 100 * scorer_uncertainty(scorer), contrast, 1e-3);
    }
}

/* Ten copies of one embedding, of which a search for four rows takes two fifths of each. */
static void ties_share_the_room(void **state) {
    Options options = options_of("method=hcc hidden=12 hidden=24 epochs=1");
    Model *model = model_fit(generated_corpus(&options, SHAPE_NUMBERS, true, 1500, 1), NULL);
    References *references = &model->references;
    Scorer *scorer = scorer_create(model);
    Rng rng = {2};

    scorer_load(scorer, generated_row(SHAPE_NUMBERS, 1, &rng));
    for (size_t k = 0; k < embedding_width(model); k++)
        for (size_t r = 0; r < 1000; r += 100)
            references->embedding[k * references->count + r] = 2 * scorer_embedding(scorer)[k];

    const Vicinity *near = latent_vicinity(scorer, 4);

    assert_int_equal(near->count, 10);
    for (uint32_t i = 0; i < near->count; i++) {
        assert_int_equal(near->reference[i] % 100, 0);
        assert_close(near->rows[i], 0.4, 1e-6);
        assert_close(near->distance[i], sparse_row_squared_length(&scorer->embedding), 1e-4);
    }
    assert_int_equal(latent_vicinity(scorer, 1e6f)->count, references->count);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_sketch_loses_no_point_and_rules_out_most),
        TEST(a_guessed_edge_loses_no_neighbor),
        TEST(ties_share_the_room),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
