#include "core/adapt/pool.h"

#include "core/arrays.h"
#include "core/fingerprint.h"

struct Pool {
    Corpus *corpus;
    uint64_t limit;  /* no vector with a higher hash can be chosen */
    size_t admitted; /* vectors since the limit was last lowered */
};

Adaptation adaptation_of(const Options *options) {
    static const struct {
        const char *name;
        Adaptation adaptation;
    } names[] = {{"none", ADAPT_NONE},
                 {"auto", ADAPT_SELF_TRAINING},
                 {"self_training", ADAPT_SELF_TRAINING},
                 {"contrastive", ADAPT_CONTRASTIVE},
                 {"cycle", ADAPT_CYCLE},
                 {"adversarial", ADAPT_ADVERSARIAL}};

    if (options->adapt.count == 0)
        return ADAPT_NONE;
    for (size_t i = 0; i < MD_LENGTH(names); i++)
        if (strcmp(names[i].name, string_at(&options->adapt, 0)) == 0)
            return names[i].adaptation;
    md_raise(FAULT_OPTION, "docs/adaptation.md says what each does.",
             "option \"adapt\" must be \"auto\", \"self_training\", \"contrastive\", \"cycle\", "
             "\"adversarial\" or \"none\"");
}

static uint64_t hash_of(const Corpus *corpus, uint64_t fingerprint) {
    return fingerprint_of_pair(fingerprint, corpus->options.seed);
}

/*
 * The vectors of the sample, lowest hash first. Those that also have a label take their places, as
 * a label may arrive after the rows it would have displaced were turned away.
 */
static Ranked *rank_vectors(uint32_t *count, const Corpus *corpus) {
    Ranked *order = MD_NEW(Ranked, corpus->vector_index.count);

    *count = 0;
    for (uint32_t v = 0; v < corpus->vector_index.count; v++)
        if (corpus->vectors[v].unlabelled > 0)
            order[(*count)++] =
                (Ranked){.major = hash_of(corpus, corpus->vectors[v].fingerprint), .index = v};
    sort_ranked(order, *count);
    return order;
}

Pool *pool_create(Corpus *corpus) {
    if (adaptation_of(&corpus->options) == ADAPT_NONE)
        return NULL;

    Pool *pool = MD_NEW(Pool, 1);

    *pool = (Pool){.corpus = corpus, .limit = UINT64_MAX};
    return pool;
}

void pool_offer(Pool *pool, const RawRow *row) {
    Corpus *corpus = pool->corpus;
    uint32_t count;

    if (hash_of(corpus, raw_row_fingerprint(row)) > pool->limit)
        return;

    uint32_t vector = corpus_intern(corpus, row);

    pool->admitted += corpus->vectors[vector].unlabelled++ == 0;
    if (pool->admitted < corpus->options.adapt_rows)
        return;

    Ranked *order = rank_vectors(&count, corpus);

    pool->limit = order[corpus->options.adapt_rows - 1].major;
    pool->admitted = 0;
    md_free(order);
}

void pool_choose(Dataset *dataset, bool *unused) {
    const Corpus *corpus = dataset->corpus;
    uint32_t count;
    Ranked *order = rank_vectors(&count, corpus);

    dataset->unlabelled = MD_NEW(Example, MD_MIN(count, corpus->options.adapt_rows));
    for (uint32_t i = 0; i < count; i++) {
        const CorpusVector *vector = &corpus->vectors[order[i].index];

        if (vector->labelled)
            continue;
        if (i >= corpus->options.adapt_rows)
            unused[order[i].index] = true;
        else
            dataset->unlabelled[dataset->unlabelled_count++] =
                (Example){.fingerprint = vector->fingerprint,
                          .rows = vector->unlabelled,
                          .vector = order[i].index,
                          .age = AGE_OLD};
    }
    md_free(order);
}

void pool_encode(Dataset *dataset, const Vocabulary *vocabulary) {
    SparseRow scaled = sparse_row_make(dataset->columns);

    for (uint32_t i = 0; i < dataset->unlabelled_count; i++) {
        Example *e = &dataset->unlabelled[i];

        md_progress("encoding", i, dataset->unlabelled_count);
        vocabulary_scale(&scaled, vocabulary, &dataset_sample(dataset, e)->known);
        e->row = sparse_row_make(scaled.count);
        sparse_row_assign(&e->row, &scaled);
    }
}
