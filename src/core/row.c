#include "core/row.h"

#include <string.h>

#include "core/arrays.h"
#include "core/kernels.h"
#include "core/rng.h"

void raw_row_reserve(RawRow *row, size_t count) {
    size_t keys = row->capacity;
    size_t values = row->capacity;
    size_t names = row->capacity;

    ARRAY_RESERVE(row->key, keys, count);
    ARRAY_RESERVE(row->value, values, count);
    ARRAY_RESERVE(row->name, names, count);
    row->capacity = keys;
}

void raw_row_normalise(RawRow *row) {
    if (!row->named)
        return;

    Ranked *order = MD_NEW(Ranked, row->count);
    float *values = array_copy(row->value, row->count * sizeof(float));
    FeatureName *names = array_copy(row->name, row->count * sizeof(FeatureName));
    uint32_t kept = 0;

    for (uint32_t i = 0; i < row->count; i++)
        order[i] = (Ranked){.major = row->key[i], .index = i};
    sort_ranked(order, row->count);
    for (uint32_t i = 0; i < row->count; i++) {
        if (i > 0 && order[i].major == order[i - 1].major)
            continue;
        row->key[kept] = order[i].major;
        row->value[kept] = values[order[i].index];
        row->name[kept++] = names[order[i].index];
    }
    row->count = kept;
    md_free(order);
    md_free(values);
    md_free(names);
}

uint64_t raw_row_fingerprint(const RawRow *row) {
    uint64_t sum = 0;

    for (uint32_t i = 0; i < row->count; i++) {
        uint32_t bits;

        memcpy(&bits, &row->value[i], sizeof(bits));
        sum += mix64(mix64(row->key[i] + 1) + bits);
    }
    return mix64(sum + 1);
}

void raw_row_require_shape(const RawRow *row, bool named, uint32_t width, const char *others) {
    if (row->named != named)
        md_raise(FAULT_DATA,
                 "Bit strings, arrays of numbers and vectors are positional; text[], jsonb and "
                 "rows are named.",
                 "expected %s features like %s, not %s ones", named ? "named" : "positional",
                 others, named ? "positional" : "named");
    if (row->width != width)
        md_raise(FAULT_DATA, "Positional features must all have one width; named ones need not.",
                 "expected %u features like %s, not %u", width, others, row->width);
}

SparseRow sparse_row_make(size_t capacity) {
    return (SparseRow){.column = MD_NEW(uint32_t, capacity), .value = MD_NEW(float, capacity)};
}

SparseRow sparse_row_of_all(uint32_t columns) {
    SparseRow row = sparse_row_make(columns);

    for (; row.count < columns; row.count++)
        row.column[row.count] = row.count;
    return row;
}

void sparse_row_assign(SparseRow *out, const SparseRow *row) {
    out->count = row->count;
    memcpy(out->column, row->column, row->count * sizeof(uint32_t));
    memcpy(out->value, row->value, row->count * sizeof(float));
}

void sparse_row_scatter(float *dense, const SparseRow *row) {
    for (uint32_t i = 0; i < row->count; i++)
        dense[row->column[i]] = row->value[i];
}

float sparse_row_squared_length(const SparseRow *row) {
    return kernels->dot(row->value, row->value, row->count);
}
