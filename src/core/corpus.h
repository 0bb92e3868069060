/* The rows of a training run as they arrive. Identical rows are stored once. */
#ifndef MDRIFT_CORE_CORPUS_H
#define MDRIFT_CORE_CORPUS_H

#include "core/keymap.h"
#include "core/options.h"
#include "core/row.h"

#define MAX_FAMILIES 10000

/* What a row's `malicious` column says. */
typedef enum Verdict { VERDICT_BENIGN, VERDICT_MALWARE, VERDICT_NULL, VERDICT_NO_COLUMN } Verdict;

/* The first labels of every corpus. Families follow in their order of arrival. */
enum { LABEL_BENIGN, LABEL_UNKNOWN, LABEL_FIRST_FAMILY };

/* A distinct vector. Its arrays may be shared with other vectors. */
typedef struct CorpusVector {
    uint64_t fingerprint;
    uint32_t count;
    const uint32_t *feature; /* indexes into the corpus's features */
    const float *value;      /* NULL when all are 1 */
    bool labelled;           /* by the user; generated rows are not */
    uint64_t unlabelled;     /* rows that have it and no label */
} CorpusVector;

/* A distinct pair of a vector and a label. */
typedef struct CorpusExample {
    uint32_t vector;
    uint32_t label;
    uint64_t rows;
} CorpusExample;

typedef struct Corpus {
    Options options;
    bool hierarchical;
    bool named;
    uint32_t width;
    uint64_t rows; /* that the user labelled */

    KeyMap feature_index;
    uint64_t *feature_key;
    StringList feature_name; /* when named */
    StringList feature_category;

    KeyMap family_index;
    uint32_t *family_label; /* by the index of each spelling of a family */
    StringList label_name;

    KeyMap vector_index;
    CorpusVector *vectors;
    KeyMap example_index;
    CorpusExample *examples;

    uint32_t *scratch;
    size_t feature_capacity, family_capacity, vector_capacity, example_capacity, scratch_capacity;
} Corpus;

/* `has_verdicts` says that rows have a `malicious` column. The options must be resolved. */
Corpus *corpus_create(const Options *options, bool has_verdicts);

/* The label that the two columns give, or MD_NONE for an unlabelled row. NULL is an empty family.
 */
uint32_t corpus_label(Corpus *corpus, Verdict verdict, Span family);

/* The index of a normalised row's vector, which is stored if it is new. */
uint32_t corpus_intern(Corpus *corpus, const RawRow *row);

/* Count a row that was generated. */
void corpus_add_example(Corpus *corpus, uint32_t vector, uint32_t label);

/* Add a normalised row. The method "novelty" takes benign ones only. */
void corpus_add(Corpus *corpus, const RawRow *row, uint32_t label);

/* A stored vector as a row, without names. */
void corpus_row(RawRow *out, const Corpus *corpus, uint32_t vector);

#endif
