/*
 * Choosing the reference rows. Classes take turns, so small families are kept whole and large
 * ones are sampled. Within a class the newest labels come first, then a random order.
 */
#include "core/arrays.h"
#include "core/fingerprint.h"
#include "core/fit.h"
#include "core/scorer.h"

/* Wide rows get fewer references by default, so that model size and scoring time stay bounded. */
#define DEFAULT_VALUES (1U << 21)
#define MOST_VALUES (1U << 26)
#define LEAST_DEFAULT_ROWS 256

/* Recent labels may take this many of every four places of their class. */
#define RECENT_TURNS 3

static uint32_t wanted_count(const Model *model, const Dataset *dataset) {
    const Options *options = &model->options;
    uint64_t mean_length = dataset->training_entries / dataset->training_count + 1;
    uint64_t count = options->reference_rows;

    if (!option_given(options, "reference_rows"))
        count = MD_CLAMP(DEFAULT_VALUES / mean_length, LEAST_DEFAULT_ROWS, count);
    return (uint32_t)MD_MIN(count, dataset->count);
}

/* Put the examples in the order in which they are taken. */
static Ranked *rank_examples(const Model *model, const Dataset *dataset) {
    Ranked *order = MD_NEW(Ranked, dataset->count);
    uint64_t(*taken)[2] = md_alloc(class_count(&model->classes) * sizeof(*taken));

    for (uint32_t i = 0; i < dataset->count; i++) {
        const Example *e = &dataset->examples[i];

        order[i] =
            (Ranked){e->age, fingerprint_of_pair(~(uint64_t)model->options.seed, e->identity), i};
    }
    sort_ranked(order, dataset->count);
    for (uint32_t i = 0; i < dataset->count; i++) {
        const Example *e = &dataset->examples[order[i].index];
        uint64_t *counts = taken[e->class_index];
        bool old = e->age == AGE_OLD;
        uint64_t place = counts[old]++;

        order[i].major =
            place + (old ? MD_MIN(counts[0], place * RECENT_TURNS) : place / RECENT_TURNS);
    }
    sort_ranked(order, dataset->count);
    return order;
}

static void copy_rows(References *references, Dataset *dataset, const Ranked *chosen) {
    size_t column_capacity = 0;
    size_t value_capacity = 0;
    bool graded = false;

    for (uint32_t r = 0; r < references->count; r++) {
        const Example *e = &dataset->examples[chosen[r].index];
        const SparseRow *known = &dataset_sample(dataset, e)->known;
        size_t start = references->start[r];

        md_progress("reference rows", r, references->count);
        if (start + known->count > MOST_VALUES)
            md_raise(FAULT_LIMIT, "Lower the option \"reference_rows\".",
                     "the reference rows have more than %u values", MOST_VALUES);
        ARRAY_RESERVE(references->column, column_capacity, start + known->count + 1);
        ARRAY_RESERVE(references->value, value_capacity, start + known->count + 1);
        sparse_row_assign(&(SparseRow){0, references->column + start, references->value + start},
                          known);
        for (uint32_t i = 0; i < known->count; i++)
            graded |= known->value[i] != 1;
        references->start[r + 1] = (uint32_t)start + known->count;
        references->class_index[r] = e->class_index;
        references->fingerprint[r] = e->fingerprint;
        references->rows[r] = (float)e->rows;
    }
    if (!graded)
        references->value = NULL;
}

/* Let the references of each class stand for all of its rows. */
static void spread_rows(References *references, const Classes *classes) {
    double *kept = MD_NEW(double, class_count(classes));

    for (uint32_t r = 0; r < references->count; r++)
        kept[references->class_index[r]] += references->rows[r];
    for (uint32_t r = 0; r < references->count; r++) {
        uint32_t c = references->class_index[r];

        references->rows[r] *= (float)((double)classes->rows[c] / kept[c]);
    }
}

static void embed_rows(Model *model, Dataset *dataset, const Ranked *chosen) {
    References *references = &model->references;
    size_t width = embedding_width(model);
    Scorer *scorer = scorer_create(model);

    references->embedding = MD_NEW(float, references->count *width);
    for (uint32_t r = 0; r < references->count; r++) {
        md_progress("reference rows", r, references->count);
        scorer_load_sample(scorer, dataset_sample(dataset, &dataset->examples[chosen[r].index]));

        const float *embedding = scorer_embedding(scorer);

        for (size_t k = 0; k < width; k++)
            references->embedding[k * references->count + r] = embedding[k];
    }
}

void references_choose(Model *model, Dataset *dataset) {
    uint32_t count = wanted_count(model, dataset);
    Ranked *chosen = rank_examples(model, dataset);

    for (uint32_t r = 0; r < count; r++)
        chosen[r].major = dataset->examples[chosen[r].index].class_index;
    sort_ranked(chosen, count);
    model->references = (References){.count = count,
                                     .start = MD_NEW(uint32_t, (size_t)count + 1),
                                     .class_index = MD_NEW(uint32_t, count),
                                     .fingerprint = MD_NEW(uint64_t, count),
                                     .rows = MD_NEW(float, count)};
    copy_rows(&model->references, dataset, chosen);
    spread_rows(&model->references, &model->classes);
    if (model_is_published(model))
        embed_rows(model, dataset, chosen);
    md_free(chosen);
}
