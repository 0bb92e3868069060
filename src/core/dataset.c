#include "core/dataset.h"

#include <string.h>

#include "core/adapt/pool.h"
#include "core/arrays.h"
#include "core/fingerprint.h"
#include "core/reduce/reduce.h"

static void list_examples(Dataset *dataset, const uint32_t *class_of) {
    const Corpus *corpus = dataset->corpus;

    dataset->count = (uint32_t)corpus->example_index.count;
    dataset->examples = MD_NEW(Example, dataset->count);
    for (uint32_t i = 0; i < dataset->count; i++) {
        const CorpusExample *source = &corpus->examples[i];
        uint64_t fingerprint = corpus->vectors[source->vector].fingerprint;
        uint64_t label = fingerprint_of_name(span_at(&corpus->label_name, source->label));

        dataset->examples[i] = (Example){.fingerprint = fingerprint,
                                         .identity = fingerprint_of_pair(fingerprint, label),
                                         .rows = source->rows,
                                         .vector = source->vector,
                                         .class_index = class_of[source->label],
                                         .age = AGE_OLD};
    }
}

static void date_examples(Dataset *dataset, const History *start) {
    KeyMap recent = history_index(start->recent, start->recent_count);

    for (Example *e = dataset->examples; e < dataset->examples + dataset->count; e++) {
        uint32_t place = keymap_find(&recent, e->identity);

        if (place != MD_NONE)
            e->age = start->recent_age[place] + 1;
        else if (dataset->corpus->vectors[e->vector].labelled && !history_has(start, e->identity))
            e->age = 0;
    }
}

static void record_examples(History *history, const Dataset *dataset) {
    Ranked *recent = MD_NEW(Ranked, dataset->count);
    uint32_t count = 0;

    for (const Example *e = dataset->examples; e < dataset->examples + dataset->count; e++) {
        history_add(history, e->fingerprint);
        history_add(history, e->identity);
        if (e->age != AGE_OLD)
            recent[count++] = (Ranked){.major = e->age, .minor = e->identity};
    }
    sort_ranked(recent, count);
    for (uint32_t i = 0; i < count; i++)
        history_add_recent(history, recent[i].minor, (uint32_t)recent[i].major);
    md_free(recent);
}

static void order_examples(Dataset *dataset, const bool *held_out) {
    Example *unordered = dataset->examples;
    Ranked *order = MD_NEW(Ranked, dataset->count);

    for (uint32_t i = 0; i < dataset->count; i++) {
        const Example *e = &unordered[i];

        order[i] =
            (Ranked){(uint64_t)held_out[e->vector] << 32 | e->class_index, e->fingerprint, i};
        dataset->training_count += !held_out[e->vector];
    }
    sort_ranked(order, dataset->count);
    dataset->examples = MD_NEW(Example, dataset->count);
    for (uint32_t i = 0; i < dataset->count; i++)
        dataset->examples[i] = unordered[order[i].index];
    md_free(unordered);
    md_free(order);
}

const Sample *dataset_sample(Dataset *dataset, const Example *example) {
    corpus_row(&dataset->raw, dataset->corpus, example->vector);
    mapper_apply(&dataset->sample, &dataset->mapper, &dataset->raw);
    return &dataset->sample;
}

static void scale_examples(Dataset *dataset, const Vocabulary *vocabulary) {
    SparseRow scaled = sparse_row_make(dataset->columns);

    for (uint32_t i = 0; i < dataset->training_count; i++) {
        Example *e = &dataset->examples[i];

        md_progress("encoding", i, dataset->training_count);
        vocabulary_scale(&scaled, vocabulary, &dataset_sample(dataset, e)->known);

        /* Dense rows all list the same columns. */
        size_t column_bytes = scaled.count * sizeof(uint32_t);
        bool shared = i > 0 && e[-1].row.count == scaled.count &&
                      memcmp(e[-1].row.column, scaled.column, column_bytes) == 0;

        e->row.count = scaled.count;
        e->row.column = shared ? e[-1].row.column : array_copy(scaled.column, column_bytes);
        e->row.value = array_copy(scaled.value, scaled.count * sizeof(float));
        dataset->training_rows += e->rows;
        dataset->training_entries += scaled.count;
    }
}

static void free_rows(Dataset *dataset) {
    const Example *examples = dataset->examples;

    for (uint32_t i = 0; dataset->columns > 0 && i < dataset->training_count; i++) {
        if (i == 0 || examples[i].row.column != examples[i - 1].row.column)
            md_free(examples[i].row.column);
        md_free(examples[i].row.value);
    }
    dataset->columns = 0;
    dataset->training_rows = dataset->training_entries = 0;
}

void dataset_encode(Dataset *dataset, const Vocabulary *vocabulary) {
    free_rows(dataset);
    dataset->branches = vocabulary->branches;
    dataset->columns = vocabulary->count;
    dataset->mapper = mapper_make(vocabulary);
    dataset->sample.known = sparse_row_make(dataset->columns);
    scale_examples(dataset, vocabulary);
}

void dataset_hold_none_out(Dataset *dataset, const Vocabulary *vocabulary) {
    free_rows(dataset);
    dataset->training_count = 0;
    order_examples(dataset, MD_NEW(bool, dataset->corpus->vector_index.count));
    dataset_encode(dataset, vocabulary);
}

Dataset *dataset_prepare(Model *model, const Corpus *corpus, const Model *start) {
    Dataset *dataset = MD_NEW(Dataset, 1);
    const History *past = start ? &start->history : NULL;

    dataset->corpus = corpus;
    dataset->classes = &model->classes;
    list_examples(dataset, classes_learn(&model->classes, corpus));
    if (past)
        date_examples(dataset, past);
    history_begin(&model->history, past, dataset->count);
    record_examples(&model->history, dataset);

    bool *held_out = holdout_choose(&model->history, dataset, past);

    order_examples(dataset, held_out);
    pool_choose(dataset, held_out);
    if (start && corpus->options.keep_vocabulary)
        model->vocabulary = start->vocabulary;
    else {
        vocabulary_learn(&model->vocabulary, corpus, held_out, start ? &start->vocabulary : NULL);
        reduce_learn(model, dataset, start ? &start->vocabulary : NULL);
    }
    dataset_encode(dataset, &model->vocabulary);
    pool_encode(dataset, &model->vocabulary);
    return dataset;
}
