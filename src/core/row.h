/*
 * A row of features in its three forms.
 *
 * A RawRow is what the reader found, whatever its SQL type. A vocabulary maps it to a Sample, the
 * same values by column, and scales that to a SparseRow, which networks, trees and distances read.
 */
#ifndef MDRIFT_CORE_ROW_H
#define MDRIFT_CORE_ROW_H

#include "core/string_list.h"

/* The low two bits of a feature's key. The rest is its position, or a hash of its name. */
typedef enum KeyKind {
    KEY_NUMBER,   /* a number, boolean or token */
    KEY_MISSING,  /* 1 where that number is NULL */
    KEY_CATEGORY, /* 1 where a name has one particular text */
    KEY_COMPONENT /* made by a reduction; no row has one */
} KeyKind;

static inline uint64_t key_make(uint64_t identity, KeyKind kind) {
    return identity << 2 | kind;
}

static inline uint64_t key_identity(uint64_t key) {
    return key >> 2;
}

static inline KeyKind key_kind(uint64_t key) {
    return (KeyKind)(key & 3);
}

typedef struct FeatureName {
    Span name;
    Span category; /* empty but for KEY_CATEGORY */
} FeatureName;

/* The features that are not zero. Named ones come in any order, and may repeat. */
typedef struct RawRow {
    bool named;
    uint32_t width; /* 0 when named */
    uint32_t count;
    uint64_t *key;
    float *value;      /* finite */
    FeatureName *name; /* when named */
    size_t capacity;
} RawRow;

/* Columns ascend. */
typedef struct SparseRow {
    uint32_t count;
    uint32_t *column;
    float *value;
} SparseRow;

typedef struct Sample {
    SparseRow known; /* in the user's units; NaN is a missing value */
    float unseen;    /* the squared length of the features that have no column */
} Sample;

/* Make room for this many features in all. */
void raw_row_reserve(RawRow *row, size_t count);

/* Put the features in the order of their keys, and drop repeats. */
void raw_row_normalise(RawRow *row);

/* A hash of a row with no repeats, whatever its order. Models store it: it must never change. */
uint64_t raw_row_fingerprint(const RawRow *row);

/* Raise FAULT_DATA unless the row is named, or of this width, like `others`. */
void raw_row_require_shape(const RawRow *row, bool named, uint32_t width, const char *others);

/* An empty row with room for this many features. */
SparseRow sparse_row_make(size_t capacity);

/* A row of zeros that lists every one of this many columns. */
SparseRow sparse_row_of_all(uint32_t columns);

/* Copy into a row with enough room. */
void sparse_row_assign(SparseRow *out, const SparseRow *row);

/* Write the row's values into a dense array, leaving the rest of it alone. */
void sparse_row_scatter(float *dense, const SparseRow *row);

float sparse_row_squared_length(const SparseRow *row);

#endif
