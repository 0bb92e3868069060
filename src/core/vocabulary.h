/*
 * Which features a model has a column for, and how each is scaled.
 *
 * A value x becomes (sign(x) log(1 + |x|) - centre) * scale. Tokens and bits stay 0 and 1. Only
 * numbers that most rows have are centred, so sparse rows stay sparse; those columns come first.
 */
#ifndef MDRIFT_CORE_VOCABULARY_H
#define MDRIFT_CORE_VOCABULARY_H

#include "core/corpus.h"
#include "core/reduce/branches.h"
#include "core/reduce/reduction.h"

typedef struct Vocabulary {
    bool named;
    uint32_t width; /* of positional rows */
    uint32_t count;
    uint32_t centred;
    uint64_t *key;
    float *centre;
    float *scale;    /* 0 in a column of only 0 and 1 */
    StringList name; /* when named */
    StringList category;
    KeyMap index;
    Reduction reduction;
    Branches branches;
} Vocabulary;

/* Working space for turning rows into samples. */
typedef struct Mapper {
    const Vocabulary *vocabulary;
    uint32_t direct_count;
    uint32_t *direct;  /* by position, the column of its number plus one; or none, if too wide */
    uint64_t *present; /* a bit for each column; clear between calls */
    float *value;

    /* Freed memory is not used again in training, so room for the unseen features is kept. */
    void *arena;
    struct Ranked *unseen;
    size_t unseen_capacity;
} Mapper;

/*
 * Learn from the vectors that are not held out, so that those meet unseen names as often as new
 * rows do. Columns that `start` has keep its scaling, to keep its weights meaningful.
 */
void vocabulary_learn(Vocabulary *out, const Corpus *corpus, const bool *held_out,
                      const Vocabulary *start);

/* Index the keys, and return whether they are distinct. */
bool vocabulary_index(Vocabulary *vocabulary);

/* The column of `other` for each column of this vocabulary, or MD_NONE. */
uint32_t *vocabulary_columns_in(const Vocabulary *vocabulary, const Vocabulary *other);

void vocabulary_codec(Codec *codec, Vocabulary *vocabulary);

Mapper mapper_make(const Vocabulary *vocabulary);

/* Rows given to the next two functions for output need room for every column. */
void mapper_apply(Sample *out, Mapper *mapper, const RawRow *row);
void vocabulary_scale(SparseRow *out, const Vocabulary *vocabulary, const SparseRow *known);

/* Turn values by column back into features. NULL values are all 1. Names are the vocabulary's. */
void raw_row_of_columns(RawRow *out, const Vocabulary *vocabulary, const SparseRow *known);

/* sign(x) log(1 + |x|) */
float compress_value(float value);

/* What a feature with no column adds to Sample.unseen. */
float unseen_weight(float value);

#endif
