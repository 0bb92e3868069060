#include "core/reduce/branches.h"

#include "core/arrays.h"
#include "core/threads.h"
#include "core/vocabulary.h"

#define LEFT_OUT_SHARE 0.3

static uint32_t count_branches(const Fields *fields) {
    bool others = false;

    for (uint32_t column = 0; column < fields->columns; column++)
        others |= fields->of[column] == fields->count;
    return fields->count + others;
}

void branches_learn(Branches *out, const Vocabulary *vocabulary, const StringList *names) {
    out->fields = fields_find(vocabulary, names, "branches");
    out->null_column = MD_NEW(uint32_t, names->count);
    for (uint32_t field = 0; field < names->count; field++) {
        uint32_t column = keymap_find(&vocabulary->index, field_null_key(span_at(names, field)));

        out->null_column[field] = column;
        out->fields.of[column] = field;
    }
    out->count = count_branches(&out->fields);
}

static void remove_fields(SparseRow *out, const SparseRow *row, const Fields *fields,
                          uint64_t removed) {
    uint32_t kept = 0;

    for (uint32_t i = 0; i < row->count; i++) {
        out->column[kept] = row->column[i];
        out->value[kept] = row->value[i];
        kept += !(removed >> field_of(fields, row->column[i]) & 1);
    }
    out->count = kept;
}

void branches_silence(SparseRow *row, const Branches *branches, const SparseRow *known) {
    const Fields *fields = &branches->fields;
    uint64_t null = 0;

    for (uint32_t i = 0; fields->count > 0 && i < known->count; i++) {
        uint32_t field = field_of(fields, known->column[i]);

        if (field < fields->count && branches->null_column[field] == known->column[i])
            null |= (uint64_t)1 << field;
    }
    if (null)
        remove_fields(row, row, fields, null);
}

uint32_t branches_draw(const Branches *branches, Rng *rng) {
    if (branches->count < 2 || rng_uniform(rng) >= LEFT_OUT_SHARE)
        return MD_NONE;
    return (uint32_t)rng_below(rng, branches->fields.count);
}

void branches_leave_out(SparseRow *out, const SparseRow *row, const Branches *branches,
                        uint32_t field) {
    remove_fields(out, row, &branches->fields, (uint64_t)1 << field);
}

void branches_add_partial_rows(BoostProblem *problem, const Branches *branches) {
    uint32_t whole = problem->count;
    size_t capacity = whole;
    Rng rng = rng_stream(problem->seed, 0);

    for (uint32_t r = 0; r < whole; r++) {
        uint32_t field = branches_draw(branches, &rng);

        if (field == MD_NONE)
            continue;

        BoostRow row = problem->rows[r];
        SparseRow *partial = MD_NEW(SparseRow, 1);

        md_check_interrupts();
        *partial = sparse_row_make(row.features->count);
        branches_leave_out(partial, row.features, branches, field);
        row.features = partial;
        ARRAY_RESERVE(problem->rows, capacity, (size_t)problem->count + 1);
        problem->rows[problem->count++] = row;
    }
}

void branches_confine(float *rows, size_t first, size_t count, size_t width,
                      const Branches *branches) {
    for (size_t r = 0; branches->count > 1 && r < count; r++) {
        uint32_t field = branches->fields.of[first + r];
        size_t end = share_start(width, field + 1, branches->count);

        memset(rows + r * width, 0, share_start(width, field, branches->count) * sizeof(float));
        memset(rows + r * width + end, 0, (width - end) * sizeof(float));
    }
}

void branches_codec(Codec *codec, Branches *branches, uint32_t columns) {
    fields_codec(codec, &branches->fields, columns);
    if (branches->fields.count > 0)
        codec_indexes(codec, &branches->null_column, branches->fields.count, columns, "branches");
    branches->count = count_branches(&branches->fields);
}
