/* The steps in their order: selection, TF-IDF, components, branches. */
#include "core/reduce/reduce.h"

#include <math.h>
#include <stdio.h>

#include "core/arrays.h"
#include "core/fingerprint.h"
#include "core/recipe.h"
#include "core/reduce/nmf.h"

/* A component starts as a training row, plus this much noise to tell equal rows apart. */
#define START_NOISE 1e-3

/* Counts stay sparse and positive. A count of 1 scales to 1, like a token. */
static void treat_as_counts(Vocabulary *vocabulary) {
    const Fields *fields = &vocabulary->reduction.fields;
    Fate *fate = MD_NEW(Fate, vocabulary->count);

    for (uint32_t column = 0; column < vocabulary->count; column++)
        if (fields->of[column] < fields->count) {
            fate[column] = FATE_UNCENTRE;
            vocabulary->scale[column] = 1 / compress_value(1);
        }
    columns_rebuild(vocabulary, fate);
}

static double inverse_frequency(uint32_t rows, uint32_t total) {
    return 1 + log((1.0 + total) / (1.0 + rows));
}

/*
 * Weights are relative to that of a name never seen, and rows get their usual length rather than
 * 1. Both keep the units that distances and Sample.unseen have in any other model.
 */
static void learn_tfidf(Vocabulary *vocabulary, Dataset *dataset) {
    Reduction *reduction = &vocabulary->reduction;
    const Fields *fields = &reduction->fields;
    uint32_t total = dataset->training_count;
    uint32_t *rows = MD_NEW(uint32_t, vocabulary->count);
    double *squares = MD_NEW(double, vocabulary->count);
    double field_squares[MAX_FIELDS] = {0};

    dataset_encode(dataset, vocabulary);
    for (const Example *e = dataset->examples; e < dataset->examples + total; e++)
        for (uint32_t i = 0; i < e->row.count; i++) {
            rows[e->row.column[i]]++;
            squares[e->row.column[i]] += (double)e->row.value[i] * e->row.value[i];
        }
    for (uint32_t column = 0; column < vocabulary->count; column++) {
        double weight = inverse_frequency(rows[column], total) / inverse_frequency(0, total);

        if (fields->of[column] == fields->count)
            continue;
        vocabulary->scale[column] *= (float)weight;
        field_squares[fields->of[column]] += squares[column] * weight * weight;
    }
    reduction->length = MD_NEW(float, fields->count);
    for (uint32_t field = 0; field < fields->count; field++)
        reduction->length[field] = (float)sqrt(field_squares[field] / total);
}

/* One field's part of the training rows, with its columns numbered from 0. */
typedef struct Part {
    uint32_t columns;
    uint32_t *column; /* the vocabulary's, for each of its own */
    SparseRow *rows;
    SparseRow block; /* holds the rows */
} Part;

static Part part_of(const Dataset *dataset, const Fields *fields, uint32_t field) {
    uint32_t *own = MD_NEW(uint32_t, dataset->columns);
    Part part = {0, MD_NEW(uint32_t, dataset->columns), MD_NEW(SparseRow, dataset->training_count),
                 sparse_row_make(dataset->training_entries)};
    SparseRow next = part.block;

    for (uint32_t column = 0; column < dataset->columns; column++)
        if (fields->of[column] == field)
            part.column[own[column] = part.columns++] = column;
    for (uint32_t r = 0; r < dataset->training_count; r++) {
        const SparseRow *row = &dataset->examples[r].row;

        md_check_interrupts();
        for (uint32_t i = 0; i < row->count; i++) {
            if (fields->of[row->column[i]] != field)
                continue;
            if (row->value[i] < 0)
                md_raise(FAULT_DATA, "List only fields of counts in the option \"reduce\".",
                         "option \"nmf\" cannot factorise negative features");
            next.column[next.count] = own[row->column[i]];
            next.value[next.count++] = row->value[i];
        }
        part.rows[r] = next;
        next = (SparseRow){0, next.column + next.count, next.value + next.count};
    }
    md_free(own);
    return part;
}

static void start_from_rows(Factors *factors, const Part *part, uint32_t count, Rng *rng) {
    size_t width = factors->width;

    for (size_t i = 0; i < factors->columns * width; i++)
        factors->basis[i] = (float)(START_NOISE * rng_uniform(rng));
    for (size_t k = 0; k < width; k++) {
        const SparseRow *row = &part->rows[rng_below(rng, count)];

        for (uint32_t i = 0; i < row->count; i++)
            factors->basis[row->column[i] * width + k] += row->value[i];
    }
}

/* A warm start goes on from the earlier components, which its weights were learned for. */
static void start_from_earlier(Factors *factors, const Part *part, const Vocabulary *vocabulary,
                               const Vocabulary *start) {
    size_t width = factors->width;

    for (size_t i = 0; i < part->columns; i++) {
        size_t column = keymap_find(&start->index, vocabulary->key[part->column[i]]);

        for (size_t k = 0; k < width; k++)
            factors->basis[i * width + k] = column < first_component(&start->reduction)
                                                ? start->reduction.basis[column * width + k]
                                                : 0;
    }
}

/* "field.nmf[1]", so that it is in the field's branch. */
static void add_component(Vocabulary *vocabulary, const char *field, uint32_t k) {
    size_t size = strlen(field) + sizeof(".nmf[4294967295]");
    char *name = md_alloc(size);

    snprintf(name, size, "%s%snmf[%u]", field, *field ? "." : "", k + 1);
    columns_add(vocabulary,
                key_make(vocabulary->named ? fingerprint_of_name(span_of(name)) : k, KEY_COMPONENT),
                span_of(name));
}

static const char *field_name(const Options *options, uint32_t field) {
    return options->reduce.count > 0 ? string_at(&options->reduce, field) : "";
}

static void learn_components(Model *model, Dataset *dataset, const Vocabulary *start) {
    Vocabulary *vocabulary = &model->vocabulary;
    Reduction *reduction = &vocabulary->reduction;
    size_t width = model->options.nmf;
    Rng rng = model_stream(model, STREAM_REDUCTION);

    if (!vocabulary->named && width > vocabulary->width)
        md_raise(FAULT_OPTION, "Ask for fewer components.",
                 "option \"nmf\" is %zu, but there are only %u features", width, vocabulary->width);
    dataset_encode(dataset, vocabulary);
    reduction->basis = MD_NEW(float, width * vocabulary->count);
    reduction->overlap = MD_NEW(float, width *width * reduction->fields.count);
    columns_reserve(vocabulary, (uint32_t)width * reduction->fields.count);
    for (uint32_t field = 0; field < reduction->fields.count; field++) {
        Part part = part_of(dataset, &reduction->fields, field);
        Factors factors = {part.columns, (uint32_t)width, MD_NEW(float, width *part.columns),
                           reduction->overlap + field * width * width};

        for (uint32_t k = 0; k < width; k++)
            add_component(vocabulary, field_name(&model->options, field), k);
        if (start && start->reduction.components == width &&
            keymap_find(&start->index, vocabulary->key[vocabulary->count - 1]) != MD_NONE)
            start_from_earlier(&factors, &part, vocabulary, start);
        else
            start_from_rows(&factors, &part, dataset->training_count, &rng);
        nmf_learn(&factors, part.rows, dataset->training_count);
        for (size_t i = 0; i < part.columns; i++)
            memcpy(reduction->basis + part.column[i] * width, factors.basis + i * width,
                   width * sizeof(float));
        md_free(factors.basis);
        md_free(part.block.column);
        md_free(part.block.value);
    }
    reduction->components = (uint32_t)width;
}

/* Each branch gets a column for its NULL, even if no training row has one. */
static void add_null_columns(Vocabulary *vocabulary, const StringList *names) {
    fields_find(vocabulary, names, "branches");
    columns_reserve(vocabulary, names->count);
    for (uint32_t i = 0; i < names->count; i++)
        if (keymap_find(&vocabulary->index, field_null_key(span_at(names, i))) == MD_NONE)
            columns_add(vocabulary, field_null_key(span_at(names, i)), span_at(names, i));
}

void reduce_learn(Model *model, Dataset *dataset, const Vocabulary *start) {
    const Options *options = &model->options;
    Vocabulary *vocabulary = &model->vocabulary;
    bool counts = options->tfidf || options->nmf > 0;

    if (counts || options->top_information_gain > 0 || options->top_tree_importance > 0)
        vocabulary->reduction.fields = fields_find(vocabulary, &options->reduce, "reduce");
    else if (options->reduce.count > 0)
        md_raise(FAULT_OPTION, "Add tfidf, top_information_gain, top_tree_importance or nmf.",
                 "option \"reduce\" lists fields, but no option says how to reduce them");
    if (options->nmf > 0 && options->branches.count > 0 && options->reduce.count == 0)
        md_raise(FAULT_OPTION, "List the fields to factorise in the option \"reduce\".",
                 "components of the whole row would belong to no branch");
    select_columns(model, dataset);
    if (options->branches.count > 0)
        add_null_columns(vocabulary, &options->branches);
    if (counts)
        treat_as_counts(vocabulary);
    if (options->tfidf)
        learn_tfidf(vocabulary, dataset);
    if (options->nmf > 0)
        learn_components(model, dataset, start);
    if (options->branches.count > 0)
        branches_learn(&vocabulary->branches, vocabulary, &options->branches);
}
