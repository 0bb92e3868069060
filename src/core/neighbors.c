#include "core/neighbors.h"

#include <math.h>

#include "core/arrays.h"
#include "core/kernels.h"

/* A vector register takes eight rows in less time than a list takes one. */
#define DENSE_FROM_ONE_IN 10

#define BASE_OFFSET 1.0f
#define OFFSET_PER_CENTRED 0.5f

static void lay_out(NeighborIndex *index, const Model *model) {
    const References *references = &model->references;
    uint32_t columns = model->vocabulary.count;
    uint32_t *rows = MD_NEW(uint32_t, columns);
    uint32_t common = 0;

    for (uint32_t i = 0; i < references->start[references->count]; i++)
        rows[references->column[i]]++;
    index->dense_slot = MD_NEW(uint32_t, columns);

    index->list_start = MD_NEW(uint32_t, (size_t)columns + 1);
    index->list_length = MD_NEW(uint32_t, columns);
    for (uint32_t column = 0; column < columns; column++) {
        bool dense = column < model->vocabulary.centred ||
                     is_component(&model->vocabulary.reduction, column) ||
                     rows[column] > index->count / DENSE_FROM_ONE_IN;

        index->dense_slot[column] = dense ? common++ : MD_NONE;
        index->list_start[column + 1] = index->list_start[column] + (dense ? 0 : rows[column]);
    }
    index->dense = MD_NEW(float, (size_t)common * index->count);
    index->list_row = MD_NEW(uint32_t, index->list_start[columns]);
    index->list_value = MD_NEW(float, index->list_start[columns]);
    index->common = sparse_row_make(common);
    md_free(rows);
}

NeighborIndex *neighbor_index_build(const Model *model) {
    const Vocabulary *vocabulary = &model->vocabulary;
    NeighborIndex *index = MD_NEW(NeighborIndex, 1);
    SparseRow scaled = sparse_row_make(vocabulary->count);
    float *ones = array_of_ones(vocabulary->count);

    index->count = model->references.count;
    index->offset = BASE_OFFSET + OFFSET_PER_CENTRED * (float)vocabulary->centred;
    index->norm = MD_NEW(float, index->count);
    index->class_start = MD_NEW(uint32_t, class_count(&model->classes) + 1);
    for (uint32_t r = 0; r < index->count; r++)
        index->class_start[model->references.class_index[r] + 1]++;
    for (uint32_t c = 0; c < class_count(&model->classes); c++)
        index->class_start[c + 1] += index->class_start[c];
    lay_out(index, model);
    for (uint32_t r = 0; r < index->count; r++) {
        SparseRow known = reference_row(&model->references, r, ones);

        md_check_interrupts();
        vocabulary_scale(&scaled, vocabulary, &known);
        index->norm[r] = sparse_row_squared_length(&scaled);
        for (uint32_t i = 0; i < scaled.count; i++) {
            uint32_t slot = index->dense_slot[scaled.column[i]];

            if (slot != MD_NONE) {
                index->dense[(size_t)slot * index->count + r] = scaled.value[i];
                continue;
            }

            uint32_t at =
                index->list_start[scaled.column[i]] + index->list_length[scaled.column[i]]++;

            index->list_row[at] = r;
            index->list_value[at] = scaled.value[i];
        }
    }
    return index;
}

void neighbor_distances(float *out, NeighborIndex *index, const SparseRow *row, float unseen) {
    SparseRow *common = &index->common;

    common->count = 0;
    for (uint32_t i = 0; i < row->count; i++)
        if (index->dense_slot[row->column[i]] != MD_NONE) {
            common->column[common->count] = index->dense_slot[row->column[i]];
            common->value[common->count++] = row->value[i];
        }
    kernels->sum_rows(out, NULL, index->dense, index->count, common->column, common->value,
                      common->count);
    for (uint32_t i = 0; i < row->count; i++) {
        uint32_t first = index->list_start[row->column[i]];
        uint32_t end = first + index->list_length[row->column[i]];
        float value = row->value[i];

        for (uint32_t at = first; at < end; at++)
            out[index->list_row[at]] += value * index->list_value[at];
    }
    kernels->tanimoto(out, index->norm, sparse_row_squared_length(row) + unseen, index->offset,
                      index->count);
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
