#include "core/corpus.h"

#include <string.h>

#include "core/arrays.h"
#include "core/fingerprint.h"

#define MAX_DISTINCT 2000000000U

Corpus *corpus_create(const Options *options, bool has_verdicts) {
    Corpus *corpus = MD_NEW(Corpus, 1);
    bool named_benign = options->benign.count > 0;

    corpus->options = *options;
    corpus->hierarchical = has_verdicts || named_benign;
    if (options->method == METHOD_NOVELTY && !corpus->hierarchical)
        md_raise(FAULT_OPTION,
                 "Give a malicious column, or name the class with the option \"benign\".",
                 "method \"novelty\" must know which rows are benign");
    string_list_add(&corpus->label_name,
                    named_benign ? span_at(&options->benign, 0) : span_of("benign"));
    string_list_add(&corpus->label_name, span_of(""));
    return corpus;
}

static bool is_blank(char c) {
    return c == ' ' || (c >= '\t' && c <= '\r');
}

static Span trim(Span text) {
    while (text.length > 0 && is_blank(text.start[text.length - 1]))
        text.length--;
    for (; text.length > 0 && is_blank(text.start[0]); text.length--)
        text.start++;
    return text;
}

static uint32_t new_family_label(Corpus *corpus, Span family) {
    char *name = md_alloc((size_t)family.length + 1);

    memcpy(name, family.start, family.length);
    if (name[0] == '{' && name[family.length - 1] == '}' &&
        (family.length == 2 || strstr(name, "\"")))
        md_raise(FAULT_DATA,
                 "Options come after the family: fit(features, malicious, NULL, options).",
                 "the family %.200s looks like options", name);
    if (corpus->hierarchical && strcmp(name, string_at(&corpus->label_name, LABEL_BENIGN)) == 0)
        return LABEL_BENIGN;
    if (string_list_find(&corpus->options.unknown_families, name) != MD_NONE)
        return LABEL_UNKNOWN;
    if (corpus->label_name.count >= LABEL_FIRST_FAMILY + MAX_FAMILIES)
        md_raise(FAULT_LIMIT, "Is the right column given as the family? Rare families can be NULL.",
                 "there are more than %d families", MAX_FAMILIES);
    string_list_add(&corpus->label_name, family);
    return corpus->label_name.count - 1;
}

static uint32_t family_label(Corpus *corpus, Span family) {
    uint64_t key = fingerprint_of_name(family);
    uint32_t index = keymap_find(&corpus->family_index, key);

    if (index == MD_NONE) {
        uint32_t label = new_family_label(corpus, family);

        index = keymap_intern(&corpus->family_index, key);
        ARRAY_RESERVE(corpus->family_label, corpus->family_capacity, (size_t)index + 1);
        corpus->family_label[index] = label;
    }
    return corpus->family_label[index];
}

uint32_t corpus_label(Corpus *corpus, Verdict verdict, Span family) {
    family = trim(family);
    if (verdict == VERDICT_BENIGN)
        return LABEL_BENIGN;
    if (family.length == 0)
        return verdict == VERDICT_MALWARE ? LABEL_UNKNOWN : MD_NONE;

    uint32_t label = family_label(corpus, family);

    if (verdict == VERDICT_NULL)
        md_raise(FAULT_DATA,
                 "Set malicious to label the row, or its family to NULL to leave it out.",
                 "ambiguous label: a row has the family \"%.*s\", but malicious is NULL",
                 (int)family.length, family.start);
    return verdict == VERDICT_MALWARE && label == LABEL_BENIGN ? LABEL_UNKNOWN : label;
}

static uint32_t intern_feature(Corpus *corpus, const RawRow *row, uint32_t at) {
    size_t known = corpus->feature_index.count;
    uint32_t index = keymap_intern(&corpus->feature_index, row->key[at]);

    if (index == known) {
        ARRAY_RESERVE(corpus->feature_key, corpus->feature_capacity, known + 1);
        corpus->feature_key[index] = row->key[at];
        if (row->named) {
            string_list_add(&corpus->feature_name, row->name[at].name);
            string_list_add(&corpus->feature_category, row->name[at].category);
        }
    }
    return index;
}

static void store_vector(Corpus *corpus, uint32_t index, const RawRow *row, uint64_t fingerprint) {
    CorpusVector vector = {.fingerprint = fingerprint, .count = row->count};
    size_t index_bytes = row->count * sizeof(uint32_t);
    bool ones = true;

    ARRAY_RESERVE(corpus->scratch, corpus->scratch_capacity, (size_t)row->count + 1);
    ARRAY_RESERVE(corpus->vectors, corpus->vector_capacity, (size_t)index + 1);
    for (uint32_t i = 0; i < row->count; i++) {
        corpus->scratch[i] = intern_feature(corpus, row, i);
        ones &= row->value[i] == 1;
    }

    /* Dense rows all list the same features. */
    CorpusVector previous = index > 0 ? corpus->vectors[index - 1] : (CorpusVector){0};

    if (previous.feature && previous.count == row->count &&
        memcmp(previous.feature, corpus->scratch, index_bytes) == 0)
        vector.feature = previous.feature;
    else
        vector.feature = array_copy(corpus->scratch, index_bytes);
    vector.value = ones ? NULL : array_copy(row->value, row->count * sizeof(float));
    corpus->vectors[index] = vector;
}

uint32_t corpus_intern(Corpus *corpus, const RawRow *row) {
    size_t vectors = corpus->vector_index.count;

    if (vectors == 0) {
        corpus->named = row->named;
        corpus->width = row->width;
    }
    raw_row_require_shape(row, corpus->named, corpus->width, "the rows before");
    if (MD_MAX(corpus->example_index.count, corpus->feature_index.count) >= MAX_DISTINCT)
        md_raise(FAULT_LIMIT, "Train on a sample.",
                 "there are more than %u distinct rows or features", MAX_DISTINCT);

    uint64_t fingerprint = raw_row_fingerprint(row);
    uint32_t vector = keymap_intern(&corpus->vector_index, fingerprint);

    if (vector == vectors)
        store_vector(corpus, vector, row, fingerprint);
    return vector;
}

void corpus_add_example(Corpus *corpus, uint32_t vector, uint32_t label) {
    size_t examples = corpus->example_index.count;
    uint32_t example = keymap_intern(&corpus->example_index, (uint64_t)vector << 32 | label);

    if (example == examples) {
        ARRAY_RESERVE(corpus->examples, corpus->example_capacity, examples + 1);
        corpus->examples[example] = (CorpusExample){.vector = vector, .label = label};
    }
    corpus->examples[example].rows++;
}

void corpus_add(Corpus *corpus, const RawRow *row, uint32_t label) {
    if (corpus->options.method == METHOD_NOVELTY && label != LABEL_BENIGN)
        return;

    uint32_t vector = corpus_intern(corpus, row);

    corpus_add_example(corpus, vector, label);
    corpus->vectors[vector].labelled = true;
    corpus->rows++;
}

void corpus_row(RawRow *out, const Corpus *corpus, uint32_t vector) {
    const CorpusVector *stored = &corpus->vectors[vector];

    raw_row_reserve(out, stored->count);
    out->named = corpus->named;
    out->width = corpus->width;
    out->count = stored->count;
    for (uint32_t i = 0; i < stored->count; i++) {
        out->key[i] = corpus->feature_key[stored->feature[i]];
        out->value[i] = stored->value ? stored->value[i] : 1;
    }
}
