/* Reductions and branches, against plain definitions. */
#include "core/arrays.h"
#include "core/fingerprint.h"
#include "core/reduce/importance.h"
#include "core/reduce/nmf.h"
#include "support/generated.h"
#include "support/testing.h"

#define TINY "hidden=9 hidden=4 epochs=3 trees=3 batch_size=32 "

static Corpus *corpus_of(const char *pairs, Shape shape) {
    Options options = options_of(pairs);

    return generated_corpus(&options, shape, true, 150, 1);
}

static Dataset *prepare(Model *model, const Corpus *corpus) {
    model->options = corpus->options;
    return dataset_prepare(model, corpus, NULL);
}

static float value_at(const SparseRow *row, uint32_t column) {
    for (uint32_t i = 0; i < row->count; i++)
        if (row->column[i] == column)
            return row->value[i];
    return 0;
}

/* The mutual information of the class and the side of a threshold. */
static double plain_gain(const Dataset *dataset, const float *values, float threshold) {
    double joint[2][GENERATED_KINDS] = {0};
    double side[2] = {0};
    double gain = 0;

    for (uint32_t r = 0; r < dataset->training_count; r++) {
        joint[values[r] > threshold][dataset->examples[r].class_index] +=
            1.0 / dataset->training_count;
        side[values[r] > threshold] += 1.0 / dataset->training_count;
    }
    for (int s = 0; s < 2; s++)
        for (int c = 0; c < GENERATED_KINDS; c++)
            if (joint[s][c] > 0)
                gain += joint[s][c] * log2(joint[s][c] / side[s] / (joint[0][c] + joint[1][c]));
    return gain;
}

static void information_gain_is_that_of_the_best_threshold(void **state) {
    for (Shape shape = SHAPE_BITS; shape <= SHAPE_NUMBERS; shape++) {
        Dataset *dataset = prepare(MD_NEW(Model, 1), corpus_of("seed=1", shape));
        double *gain = MD_NEW(double, dataset->columns);
        float *values = MD_NEW(float, dataset->training_count);

        information_gain(gain, dataset);
        for (uint32_t column = 0; column < dataset->columns; column++) {
            double best = 0;

            for (uint32_t r = 0; r < dataset->training_count; r++)
                values[r] = value_at(&dataset->examples[r].row, column);
            for (uint32_t r = 0; r < dataset->training_count; r++)
                best = fmax(best, plain_gain(dataset, values, values[r]));
            assert_close(gain[column], best, 1e-9);
        }
    }
}

static void tfidf_is_proportional_to_its_definition(void **state) {
    Model *model = MD_NEW(Model, 1);
    Dataset *dataset = prepare(model, corpus_of("tfidf=1", SHAPE_NUMBERS));
    double *rows = MD_NEW(double, dataset->columns);
    double *plain = MD_NEW(double, dataset->columns);
    const Example *end = dataset->examples + dataset->training_count;

    for (const Example *e = dataset->examples; e < end; e++) {
        const SparseRow *known = &dataset_sample(dataset, e)->known;

        for (uint32_t i = 0; i < known->count; i++)
            rows[known->column[i]] += !isnan(known->value[i]);
    }
    for (const Example *e = dataset->examples; e < end; e++) {
        const SparseRow *known = &dataset_sample(dataset, e)->known;
        double squares = 0;

        for (uint32_t c = 0; c < dataset->columns; c++) {
            double x = isnan(value_at(known, c)) ? 0 : value_at(known, c);

            plain[c] = copysign(log1p(fabs(x)), x) *
                       (1 + log((1.0 + dataset->training_count) / (1 + rows[c])));
            squares += plain[c] * plain[c];
        }
        for (uint32_t c = 0; c < dataset->columns; c++)
            assert_close(value_at(&e->row, c) / model->vocabulary.reduction.length[0],
                         plain[c] / sqrt(squares), 1e-5);
    }
}

/* Column c belongs to the planted component c % WIDTH. */
static void factorisation_finds_planted_components(void **state) {
    enum { ROWS = 60, COLUMNS = 12, WIDTH = 3 };
    Rng rng = {5};
    SparseRow rows[ROWS];
    Factors factors = {COLUMNS, WIDTH, MD_NEW(float, (size_t)COLUMNS *WIDTH),
                       MD_NEW(float, (size_t)WIDTH *WIDTH)};

    for (uint32_t r = 0; r < ROWS; r++) {
        float weights[WIDTH] = {0};

        weights[r % WIDTH] = 1;
        weights[rng_below(&rng, WIDTH)] += (float)rng_uniform(&rng);
        rows[r] = sparse_row_make(COLUMNS);
        for (uint32_t c = 0; c < COLUMNS; c++) {
            rows[r].column[rows[r].count] = c;
            rows[r].value[rows[r].count++] = weights[c % WIDTH] * (float)(c + 1);
        }
    }
    for (uint32_t i = 0; i < COLUMNS * WIDTH; i++)
        factors.basis[i] = (float)rng_uniform(&rng);
    nmf_learn(&factors, rows, ROWS);
    for (size_t c = 0; c < COLUMNS; c++) {
        uint32_t own = index_of_largest(factors.basis + c % WIDTH * WIDTH, WIDTH);
        double squares = 0;

        for (size_t akin = c % WIDTH; akin < COLUMNS; akin += WIDTH)
            squares += (double)((akin + 1) * (akin + 1));
        for (size_t k = 0; k < WIDTH; k++)
            assert_close(factors.basis[c * WIDTH + k], k == own ? (c + 1.0) / sqrt(squares) : 0,
                         0.02);
    }
}

/* At the least squares optimum, a component's slope is zero, or else its weight is. */
static void rows_get_the_best_weights_of_the_components(void **state) {
    Model *model = MD_NEW(Model, 1);
    Dataset *dataset = prepare(model, corpus_of("nmf=5", SHAPE_BITS));
    const Reduction *reduction = &model->vocabulary.reduction;
    uint32_t first = first_component(reduction);

    for (const Example *e = dataset->examples; e < dataset->examples + 30; e++) {
        const SparseRow *known = &dataset_sample(dataset, e)->known;
        double slope[5] = {0};

        assert_in_range(e->row.count, 1, 5);
        for (uint32_t c = 0; c < first; c++) {
            double error = -value_at(known, c);

            for (uint32_t k = 0; k < 5; k++)
                error += reduction->basis[c * 5 + k] * value_at(&e->row, first + k);
            for (uint32_t k = 0; k < 5; k++)
                slope[k] += error * reduction->basis[c * 5 + k];
        }
        for (uint32_t k = 0; k < 5; k++)
            assert_close(fmin(slope[k], value_at(&e->row, first + k)), 0, 2e-3);
    }
}

/* Each row draws `per_row` features for the field "a", and as many for "b". "ab" is in neither. */
static Corpus *corpus_of_fields(const char *pairs, uint32_t per_row) {
    static const char *const names[2][8] = {
        {"a.1", "a.2", "a.3", "a.4", "a.5", "a.6", "a.7", "ab"},
        {"b[1]", "b[2]", "b[3]", "b[4]", "b[5]", "b[6]", "b[7]", "b"}};
    Options options = options_of(pairs);
    Corpus *corpus = corpus_create(&options, false);
    RawRow row = {.named = true};
    Rng rng = {2};

    raw_row_reserve(&row, 2 * (size_t)per_row);
    for (uint32_t r = 0; r < 120; r++) {
        for (row.count = 0; row.count < 2 * per_row; row.count++) {
            Span name = span_of(names[row.count % 2][rng_below(&rng, 8)]);

            row.key[row.count] = key_make(fingerprint_of_name(name), KEY_NUMBER);
            row.name[row.count] = (FeatureName){name, span_of("")};
            row.value[row.count] = (float)(1 + rng_uniform(&rng) + r % 2);
        }
        raw_row_normalise(&row);
        corpus_add(corpus, &row,
                   corpus_label(corpus, VERDICT_NO_COLUMN, span_of(r % 2 ? "odd" : "even")));
    }
    return corpus;
}

static void branches_stay_apart_in_sparse_and_dense_training(void **state) {
    for (uint32_t per_row = 1; per_row <= 8; per_row += 7) {
        Corpus *corpus = corpus_of_fields(TINY "branches=a branches=b", per_row);
        Model *model = model_fit(corpus, model_fit(corpus_of_fields(TINY "seed=1", per_row), NULL));
        const Layer *layer = &model->encoder.layer[0];

        for (uint32_t c = 0; c < layer->in; c++) {
            const char *name = string_at(&model->vocabulary.name, c);
            uint32_t branch = strcmp(name, "ab") == 0 ? 2 : name[0] == 'b';
            bool null_mark = key_kind(model->vocabulary.key[c]) == KEY_MISSING;

            for (uint32_t unit = 0; !null_mark && unit < 9; unit++)
                assert_int_equal(fabsf(layer->weight[c * 9 + unit]) > 1e-12f, unit / 3 == branch);
        }
    }
}

/* Whatever byte of the vocabulary is damaged, it is refused or scales rows within their room. */
static void damaged_reductions_are_safe(void **state) {
    Model *model = MD_NEW(Model, 1);
    Corpus *corpus = corpus_of_fields(
        "reduce=a reduce=b top_information_gain=4 tfidf=1 nmf=2 branches=a branches=b", 8);
    Codec measure = {"model"};
    RawRow row = {0};
    volatile uint32_t refused = 0;

    prepare(model, corpus);
    corpus_row(&row, corpus, 0);
    vocabulary_codec(&measure, &model->vocabulary);

    Codec writer = {"model", false, md_alloc(measure.at), measure.at};

    vocabulary_codec(&writer, &model->vocabulary);
    for (volatile size_t i = 0; i < 3 * writer.size; i++) {
        uint64_t mark = host_mark();
        Codec reader = {"model", true, array_copy(writer.bytes, writer.size), writer.size};
        Vocabulary *vocabulary = MD_NEW(Vocabulary, 1);

        reader.bytes[i / 3] ^= (uint8_t[]){1, 2, 0x7f}[i % 3];
        refused += RAISES({
            vocabulary_codec(&reader, vocabulary);

            Mapper mapper = mapper_make(vocabulary);
            Sample sample = {sparse_row_make(vocabulary->count)};
            SparseRow scaled = sparse_row_make(vocabulary->count);

            mapper_apply(&sample, &mapper, &row);
            vocabulary_scale(&scaled, vocabulary, &sample.known);
            assert_true(isfinite(sparse_row_squared_length(&scaled)));
        });
        host_release(mark);
    }
    assert_in_range(refused, 100, 3 * writer.size - 100);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(information_gain_is_that_of_the_best_threshold),
        TEST(tfidf_is_proportional_to_its_definition),
        TEST(factorisation_finds_planted_components),
        TEST(rows_get_the_best_weights_of_the_components),
        TEST(branches_stay_apart_in_sparse_and_dense_training),
        TEST(damaged_reductions_are_safe),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
