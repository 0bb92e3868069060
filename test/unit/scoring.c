/* The parts of a score against plain implementations on dense rows. */
#include <stdlib.h>

#include "core/arrays.h"
#include "core/conformal.h"
#include "core/dataset.h"
#include "support/generated.h"
#include "support/testing.h"

#define PROBES 18

static double *dense_of(const SparseRow *row, uint32_t columns) {
    double *dense = MD_NEW(double, columns);

    for (uint32_t i = 0; i < row->count; i++)
        dense[row->column[i]] = row->value[i];
    return dense;
}

static double *plain_stack(const Stack *stack, double *input) {
    for (const Layer *layer = stack->layer; layer < stack->layer + stack->depth; layer++) {
        double *output = MD_NEW(double, layer->out);

        for (uint32_t j = 0; j < layer->out; j++) {
            output[j] = layer->bias[j];
            for (uint32_t i = 0; i < layer->in; i++)
                output[j] += (layer == stack->layer ? input[i] : fmax(input[i], 0)) *
                             layer->weight[i * layer->out + j];
        }
        input = output;
    }
    return input;
}

static double dot(const double *a, const double *b, uint32_t count) {
    double sum = 0;

    for (uint32_t i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

static double squared_distance(const double *a, const double *b, uint32_t count) {
    return dot(a, a, count) + dot(b, b, count) - 2 * dot(a, b, count);
}

static double *scaled_reference(const Model *model, uint32_t r) {
    uint32_t columns = model->vocabulary.count;
    SparseRow known = reference_row(&model->references, r, array_of_ones(columns));
    SparseRow scaled = sparse_row_make(columns);

    vocabulary_scale(&scaled, &model->vocabulary, &known);
    return dense_of(&scaled, columns);
}

static double *plain_embedding(Scorer *scorer) {
    const Model *model = scorer->model;

    return plain_stack(&model->encoder, dense_of(scorer_scaled(scorer), model->vocabulary.count));
}

/* Run the check on rows of known and new kinds, for every shape and both kinds of model. */
static void for_rows(Method method, void (*check)(Scorer *scorer)) {
    Rng rng = {9};

    for (Shape shape = SHAPE_BITS; shape <= SHAPE_TOKENS; shape++) {
        Scorer *scorer = scorer_create(generated_model(method, shape, shape != SHAPE_BITS));

        for (uint32_t i = 0; i < PROBES; i++) {
            scorer_load(scorer, generated_row(shape, i % (GENERATED_KINDS + 1), &rng));
            check(scorer);
        }
    }
}

static void check_network(Scorer *scorer) {
    const Model *model = scorer->model;
    uint32_t width = embedding_width(model);
    double *embedding = plain_embedding(scorer);
    double *head = plain_stack(&model->head, embedding);

    for (uint32_t k = 0; k < width; k++)
        assert_close(scorer_embedding(scorer)[k], embedding[k], 1e-4);
    for (uint32_t k = 0; k < stack_outputs(&model->head); k++)
        assert_close(scorer_head(scorer)[k], head[k], 1e-4);
    for (uint32_t c = 0; c < class_count(&model->classes); c++) {
        double sum = 0;

        for (uint32_t k = 0; k < width; k++)
            sum += pow(embedding[k] - model->centroids.centre[c * width + k], 2);
        assert_close(scorer_centroid_distances(scorer)[c], sqrt(sum), 1e-4);
    }
}

static void networks_match_plain_ones(void **state) {
    for_rows(METHOD_AUTO, check_network);
    for_rows(METHOD_CADE, check_network);
    for_rows(METHOD_HCC, check_network);
}

/* At least half of the values lie on each side of it. */
static void assert_median(double median, const double *values, uint32_t count) {
    uint32_t below = 0, above = 0;

    for (uint32_t i = 0; i < count; i++) {
        below += values[i] <= median + 1e-4;
        above += values[i] >= median - 1e-4;
    }
    assert_true(2 * below >= count && 2 * above >= count);
}

static void centroids_are_means_with_medians_and_mads(void **state) {
    Options options = options_of("method=cade hidden=8 epochs=5");
    Corpus *corpus = generated_corpus(&options, SHAPE_NUMBERS, true, 150, 1);
    Model *model = model_fit(corpus, NULL);
    Dataset *dataset = dataset_prepare(MD_NEW(Model, 1), corpus, NULL);
    uint32_t width = embedding_width(model);

    for (uint32_t c = 0; c < class_count(&model->classes); c++) {
        double *rows[150], distance[150], *mean = MD_NEW(double, width);
        uint32_t count = 0;

        for (Example *e = dataset->examples; e < dataset->examples + dataset->training_count; e++)
            if (e->class_index == c)
                rows[count++] = plain_stack(&model->encoder, dense_of(&e->row, dataset->columns));
        for (uint32_t k = 0; k < width; k++) {
            for (uint32_t i = 0; i < count; i++)
                mean[k] += rows[i][k] / count;
            assert_close(model->centroids.centre[c * width + k], mean[k], 1e-4);
        }
        for (uint32_t i = 0; i < count; i++)
            distance[i] = sqrt(squared_distance(rows[i], mean, width));
        assert_median(model->centroids.median[c], distance, count);
        for (uint32_t i = 0; i < count; i++)
            distance[i] = fabs(distance[i] - model->centroids.median[c]);
        assert_median(model->centroids.spread[c] / 1.4826, distance, count);
    }
}

static void check_neighbors(Scorer *scorer) {
    const Model *model = scorer->model;
    uint32_t columns = model->vocabulary.count;
    double *a = dense_of(scorer_scaled(scorer), columns);
    const float *distances = scorer_reference_distances(scorer);
    const Nearest *nearest = scorer_nearest(scorer);
    float *sorted = array_copy(distances, model->references.count * sizeof(float));

    for (uint32_t r = 0; r < model->references.count; r++) {
        double *b = scaled_reference(model, r);
        double apart = squared_distance(a, b, columns) + scorer->sample.unseen;

        assert_close(distances[r], apart / (apart + dot(a, b, columns) + scorer->index->offset),
                     1e-5);
    }
    sort_floats(sorted, model->references.count);
    assert_int_equal(nearest->count, NEAREST_COUNT);
    for (uint32_t i = 0; i < NEAREST_COUNT; i++) {
        assert_true(nearest->neighbor[i].distance == sorted[i]);
        assert_true(distances[nearest->neighbor[i].reference] == sorted[i]);
    }
}

static void neighbor_distances_match_plain_ones(void **state) {
    for_rows(METHOD_TREES, check_neighbors);
}

typedef struct Partner {
    double cosine;
    double squared_distance;
    bool same_side;
} Partner;

static int by_cosine(const void *a, const void *b) {
    double gap = ((const Partner *)b)->cosine - ((const Partner *)a)->cosine;

    return (gap > 0) - (gap < 0);
}

/* Lists every labelled row, repeats included, and takes the nearest. */
static double plain_pseudo_loss(Scorer *scorer) {
    const Model *model = scorer->model;
    uint32_t width = embedding_width(model);
    double *z = plain_embedding(scorer);
    double logit = plain_stack(&model->head, z)[0];
    double margin = model->options.margin;
    double sum[2] = {0}, rows[2] = {0};
    Partner partners[1000];
    uint32_t count = 0;

    for (uint32_t r = 0; r < model->references.count; r++) {
        double *other = plain_stack(&model->encoder, scaled_reference(model, r));

        for (int repeat = 0; repeat < (int)model->references.rows[r]; repeat++)
            partners[count++] = (Partner){dot(z, other, width) / sqrt(dot(other, other, width)),
                                          squared_distance(z, other, width),
                                          (model->references.class_index[r] > 0) == (logit > 0)};
    }
    assert_int_equal(count, 160);
    qsort(partners, count, sizeof(Partner), by_cosine);
    for (uint32_t i = 0; i < MD_MIN(count, model->options.neighbors); i++) {
        sum[partners[i].same_side] += partners[i].squared_distance;
        rows[partners[i].same_side]++;
    }
    return 100 * log1p(exp(-fabs(logit))) + (rows[1] ? fmax(0, sum[1] / rows[1] - margin) : 0) +
           (rows[0] ? fmax(0, 2 * margin - sum[0] / rows[0]) : 0);
}

static void the_published_pseudo_loss_matches_a_plain_one(void **state) {
    static const uint32_t neighbors[] = {1, 7, 60, 1023};
    Options options = options_of("method=hcc hidden=12 hidden=6 epochs=1 batch_size=32 margin=1");
    Corpus *corpus = generated_corpus(&options, SHAPE_NUMBERS, true, 120, 1);
    Rng rng = {2};
    uint32_t contrasted = 0;

    for (uint32_t i = 0; i < 8; i++) {
        RawRow *row = generated_row(SHAPE_NUMBERS, i % 2, &rng);

        for (int repeat = 0; repeat < 5; repeat++)
            corpus_add(corpus, row, i % 2 ? LABEL_UNKNOWN : LABEL_BENIGN);
    }

    Model *model = model_fit(corpus, NULL);
    Scorer *scorer = scorer_create(model);

    for (uint32_t i = 0; i < 2 * PROBES; i++) {
        model->options.neighbors = neighbors[i % MD_LENGTH(neighbors)];
        scorer_load(scorer, generated_row(SHAPE_NUMBERS, i / 6, &rng));
        assert_close(scorer_pseudo_loss(scorer), plain_pseudo_loss(scorer), 1e-3);
        contrasted += scorer_pseudo_loss(scorer) > 100 * scorer_uncertainty(scorer) + 0.1;
    }
    assert_in_range(contrasted, PROBES / 2, 2 * PROBES);
}

static double plain_p(const float *scores, uint32_t count, float score) {
    double at_least = 0;

    for (uint32_t i = 0; i < count; i++)
        at_least += scores[i] >= score;
    return (1 + at_least) / (1 + count);
}

static void check_conformal(Scorer *scorer) {
    const Model *model = scorer->model;
    const Calibration *calibration = &model->calibration;
    float drift = scorer_drift(scorer).value;
    double rival = 0, total = 0;

    assert_close(drift_p_value(model, drift),
                 plain_p(calibration->drift, calibration->drift_count, drift), 1e-12);
    for (uint32_t side = 0; side < side_count(&model->classes); side++) {
        const uint32_t *start = calibration->side_start + side;
        double p = plain_p(calibration->nonconformity + start[0], start[1] - start[0],
                           scorer_nonconformity(scorer, side));

        if (side == scorer_side(scorer))
            assert_close(scorer_credibility(scorer).credibility, p, 1e-12);
        else
            rival = fmax(rival, p);
    }
    assert_close(scorer_credibility(scorer).confidence, 1 - rival, 1e-12);
    for (uint32_t c = 0; c < class_count(&model->classes); c++)
        total += scorer_class_probability(scorer, c);
    assert_close(total, 1, 1e-5);
}

static void p_values_count_the_calibration_rows(void **state) {
    for (Method method = METHOD_AUTO; method <= METHOD_TREES; method++)
        for_rows(method, check_conformal);
}

static void the_drift_cut_agrees_with_the_p_value(void **state) {
    float scores[99];
    Model model = {.calibration = {.drift = scores}};

    /* Runs of three equal scores. */
    for (uint32_t i = 0; i < MD_LENGTH(scores); i++)
        scores[i] = floorf((float)i / 3);
    for (uint32_t count = 0; count <= MD_LENGTH(scores); count++)
        for (int percent = 1; percent < 100; percent += 4) {
            model.calibration.drift_count = count;
            model.options.drift_alpha = percent / 100.0;
            assert_int_equal(isnan(drift_p_value(&model, 0)) != 0, (count + 1) * percent < 100);
            for (int half = -1; half < 70; half++)
                assert_int_equal(drift_p_value(&model, half / 2.0f) <= model.options.drift_alpha,
                                 half / 2.0f > drift_cut(&model));
        }
}

static void a_scorer_forgets_the_row_before(void **state) {
    Rng rng = {4};

    for (Method method = METHOD_AUTO; method <= METHOD_TREES; method++) {
        Model *model = generated_model(method, SHAPE_TOKENS, true);
        Scorer *used = scorer_create(model);

        for (uint32_t i = 0; i < PROBES; i++) {
            RawRow *row = generated_row(SHAPE_TOKENS, i % GENERATED_KINDS, &rng);

            /* Each shorter row may lack only a token that has no column. */
            for (int cut = 0; cut < 3 && row->count > 0; cut++, row->count--) {
                Scorer *fresh = scorer_create(model);

                scorer_load(used, row);
                scorer_load(fresh, row);
                assert_true(scorer_pseudo_loss(used) == scorer_pseudo_loss(fresh));
                assert_true(scorer_drift(used).value == scorer_drift(fresh).value);
                assert_true(scorer_predict(used).p_class == scorer_predict(fresh).p_class);
            }
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(networks_match_plain_ones),
        TEST(centroids_are_means_with_medians_and_mads),
        TEST(neighbor_distances_match_plain_ones),
        TEST(the_published_pseudo_loss_matches_a_plain_one),
        TEST(p_values_count_the_calibration_rows),
        TEST(the_drift_cut_agrees_with_the_p_value),
        TEST(a_scorer_forgets_the_row_before),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
