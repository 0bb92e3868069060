#include "core/classes.h"

#include <stdlib.h>
#include <string.h>

typedef struct NamedLabel {
    const char *name;
    uint32_t label;
} NamedLabel;

static int compare_names(const void *a, const void *b) {
    return strcmp(((const NamedLabel *)a)->name, ((const NamedLabel *)b)->name);
}

static void require_two_sides(const Corpus *corpus, uint64_t benign_rows, uint32_t families) {
    unsigned long long rows = corpus->rows;

    if (!corpus->hierarchical && families < 2)
        md_raise(FAULT_DATA, "Label rows of at least two families.",
                 "cannot train on one family: all %llu labelled rows share it", rows);
    if (corpus->hierarchical && families == 0)
        md_raise(FAULT_DATA, "Label some malware too, or use the method \"novelty\".",
                 "cannot train without malware: all %llu labelled rows are benign", rows);
    if (corpus->hierarchical && benign_rows == 0)
        md_raise(FAULT_DATA, "Label some benign rows too, or train on the families only.",
                 "cannot train without \"%s\" rows: all %llu labelled rows are malware",
                 string_at(&corpus->label_name, LABEL_BENIGN), rows);
}

uint32_t *classes_learn(Classes *out, const Corpus *corpus) {
    uint32_t labels = corpus->label_name.count;
    uint64_t *rows = MD_NEW(uint64_t, labels);
    NamedLabel *order = MD_NEW(NamedLabel, labels);
    uint32_t *class_of = MD_NEW(uint32_t, labels);
    uint32_t count = 0;

    *out = (Classes){.hierarchical = corpus->hierarchical, .rows = MD_NEW(uint64_t, labels)};
    for (size_t i = 0; i < corpus->example_index.count; i++)
        rows[corpus->examples[i].label] += corpus->examples[i].rows;
    for (uint32_t label = 0; label < labels; label++)
        if (label == LABEL_BENIGN ? corpus->hierarchical
                                  : rows[label] > 0 || (label == LABEL_UNKNOWN &&
                                                        corpus->options.method == METHOD_NOVELTY))
            order[count++] = (NamedLabel){string_at(&corpus->label_name, label), label};
    require_two_sides(corpus, rows[LABEL_BENIGN], count - first_family(out));
    qsort(order + first_family(out), count - first_family(out), sizeof(NamedLabel), compare_names);
    for (uint32_t i = 0; i < count; i++) {
        string_list_add(&out->name, span_of(order[i].name));
        out->rows[i] = rows[order[i].label];
        class_of[order[i].label] = i;
    }
    return class_of;
}

void classes_codec(Codec *codec, Classes *classes) {
    codec_flag(codec, &classes->hierarchical);
    string_list_codec(codec, &classes->name);
    codec_require(codec,
                  class_count(classes) >= 2 &&
                      class_count(classes) <= LABEL_FIRST_FAMILY + MAX_FAMILIES,
                  "classes");
    CODEC_ARRAY(codec, classes->rows, class_count(classes));
}
