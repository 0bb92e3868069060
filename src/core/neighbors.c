#include "core/neighbors.h"

#include <math.h>

#include "core/arrays.h"
#include "core/kernels.h"

/* A vector register takes 8 floats, or 32 bytes, in less time than a list takes one row. */
#define FLOATS_FROM_ONE_IN 10
#define BYTES_FROM_ONE_IN 50

#define MOST_INDEXED_VALUES (1U << 27)

#define BASE_OFFSET 1.0f
#define OFFSET_PER_CENTRED 0.5f

typedef void (*RowVisitor)(NeighborIndex *index, uint32_t reference, const SparseRow *scaled);

static void visit_rows(NeighborIndex *index, const Model *model, RowVisitor visit) {
    SparseRow scaled = sparse_row_make(model->vocabulary.count);
    float *ones = array_of_ones(model->vocabulary.count);
    size_t values = 0;

    for (uint32_t r = 0; r < index->count; r++) {
        SparseRow known = reference_row(&model->references, r, ones);

        md_check_interrupts();
        vocabulary_scale(&scaled, &model->vocabulary, &known);
        if ((values += scaled.count) > MOST_INDEXED_VALUES)
            md_raise(FAULT_LIMIT, "Lower the option \"reference_rows\".",
                     "the scaled reference rows have more than %u values", MOST_INDEXED_VALUES);
        visit(index, r, &scaled);
    }
    md_free(scaled.column);
    md_free(scaled.value);
    md_free(ones);
}

static void measure_row(NeighborIndex *index, uint32_t reference, const SparseRow *scaled) {
    index->norm[reference] = sparse_row_squared_length(scaled);
    for (uint32_t i = 0; i < scaled->count; i++) {
        IndexColumn *column = &index->columns[scaled->column[i]];

        column->rows++;
        if (scaled->value[i] != 1)
            column->keeping = KEPT_AS_FLOATS;
    }
}

static void lay_out(NeighborIndex *index, uint32_t columns) {
    uint32_t used[] = {[KEPT_AS_LIST] = 0, [KEPT_AS_BYTES] = 0, [KEPT_AS_FLOATS] = 0};

    for (IndexColumn *column = index->columns; column < index->columns + columns; column++) {
        bool graded = column->keeping == KEPT_AS_FLOATS;
        bool common =
            column->rows > index->stride / (graded ? FLOATS_FROM_ONE_IN : BYTES_FROM_ONE_IN);

        column->keeping = !common ? KEPT_AS_LIST : graded ? KEPT_AS_FLOATS : KEPT_AS_BYTES;
        column->place = used[column->keeping];
        used[column->keeping] += common ? 1 : column->rows;
        column->rows = 0;
    }
    index->bytes = MD_NEW(uint8_t, (size_t)used[KEPT_AS_BYTES] * index->stride);
    index->floats = MD_NEW(float, (size_t)used[KEPT_AS_FLOATS] * index->stride);
    index->list_row = MD_NEW(uint32_t, used[KEPT_AS_LIST]);
    index->list_value = MD_NEW(float, used[KEPT_AS_LIST]);
    index->byte_places = MD_NEW(uint32_t, used[KEPT_AS_BYTES]);
    index->float_places = sparse_row_make(used[KEPT_AS_FLOATS]);
}

static void store_row(NeighborIndex *index, uint32_t reference, const SparseRow *scaled) {
    for (uint32_t i = 0; i < scaled->count; i++) {
        IndexColumn *column = &index->columns[scaled->column[i]];
        size_t cell = (size_t)column->place * index->stride + reference;

        if (column->keeping == KEPT_AS_BYTES)
            index->bytes[cell] = 1;
        else if (column->keeping == KEPT_AS_FLOATS)
            index->floats[cell] = scaled->value[i];
        else {
            index->list_row[column->place + column->rows] = reference;
            index->list_value[column->place + column->rows] = scaled->value[i];
        }
        column->rows++;
    }
}

NeighborIndex *neighbor_index_build(const Model *model) {
    NeighborIndex *index = MD_NEW(NeighborIndex, 1);

    index->count = model->references.count;

    /* An odd number of blocks, so that the columns do not all fall into the same cache sets. */
    index->stride =
        ((index->count + COUNT_ROWS_BLOCK - 1) / COUNT_ROWS_BLOCK | 1) * COUNT_ROWS_BLOCK;
    index->offset = BASE_OFFSET + OFFSET_PER_CENTRED * (float)model->vocabulary.centred;
    index->norm = MD_NEW(float, index->count);
    index->dots = MD_NEW(float, index->stride);
    index->columns = MD_NEW(IndexColumn, model->vocabulary.count);
    index->class_start = MD_NEW(uint32_t, class_count(&model->classes) + 1);
    for (uint32_t r = 0; r < index->count; r++)
        index->class_start[model->references.class_index[r] + 1]++;
    for (uint32_t c = 0; c < class_count(&model->classes); c++)
        index->class_start[c + 1] += index->class_start[c];
    visit_rows(index, model, measure_row);
    lay_out(index, model->vocabulary.count);
    visit_rows(index, model, store_row);
    return index;
}

static void add_column(float *restrict dots, const NeighborIndex *index, const IndexColumn *column,
                       float value) {
    if (column->keeping == KEPT_AS_LIST)
        for (uint32_t at = column->place; at < column->place + column->rows; at++)
            dots[index->list_row[at]] += value * index->list_value[at];
    else
        for (size_t r = 0; r < index->count; r++)
            dots[r] += value * (float)index->bytes[(size_t)column->place * index->stride + r];
}

static void add_dots(float *dots, void *state, const SparseRow *row) {
    NeighborIndex *index = state;
    SparseRow *floats = &index->float_places;
    uint32_t ones = 0;

    floats->count = 0;
    for (uint32_t i = 0; i < row->count; i++) {
        const IndexColumn *column = &index->columns[row->column[i]];

        if (column->keeping == KEPT_AS_FLOATS) {
            floats->column[floats->count] = column->place;
            floats->value[floats->count++] = row->value[i];
        } else if (column->keeping == KEPT_AS_BYTES && row->value[i] == 1)
            index->byte_places[ones++] = column->place;
        else
            add_column(dots, index, column, row->value[i]);
    }
    kernels->count_rows(dots, index->bytes, index->stride, index->byte_places, ones);
    if (floats->count > 0)
        kernels->sum_rows(dots, dots, index->floats, index->stride, floats->column, floats->value,
                          floats->count);
}

void neighbor_distances(float *out, NeighborIndex *index, const SparseRow *row, float unseen,
                        Anchor *anchor) {
    memset(index->dots, 0, index->stride * sizeof(float));
    if (anchor)
        anchor_add(index->dots, index->stride, anchor, LINEAR_REFERENCES, add_dots, index);
    else
        add_dots(index->dots, index, row);
    kernels->tanimoto(out, index->dots, index->norm, sparse_row_squared_length(row) + unseen,
                      index->offset, index->count);
}

uint32_t neighbors_nearest(Neighbor *out, uint32_t most, const float *distances, uint32_t count) {
    uint32_t found = 0;
    float limit = INFINITY;

    for (uint32_t r = 0; (r = kernels->find_below(distances, r, count, limit)) < count; r++) {
        uint32_t at = found < most ? found++ : most - 1;

        for (; at > 0 && out[at - 1].distance > distances[r]; at--)
            out[at] = out[at - 1];
        out[at] = (Neighbor){r, distances[r]};
        if (found == most)
            limit = out[most - 1].distance;
    }
    return found;
}
