#include "core/tower.h"

#include <string.h>

#include "core/arrays.h"
#include "core/blas.h"
#include "core/threads.h"

/* A tile has about this many weights, but enough rows to repay the packing of a product. */
#define TILE_WEIGHTS 65536
#define TILE_MIN_ROWS 128

struct Tower {
    Stack *stack;
    const Optimizer *optimizer;
    Branches branches;
    Pass *passes;
    Parameters weight[MAX_LAYERS];
    Parameters bias[MAX_LAYERS];
    float *tiles; /* [threads][tile_size] */
    size_t tile_size;

    /* A sparse batch by column: the rows that have each, and their values. */
    size_t *column_start;
    uint32_t *row;
    float *value;
    size_t row_capacity, value_capacity;
};

static size_t tile_rows(const Layer *layer) {
    return MD_MIN(MD_MAX(TILE_WEIGHTS / layer->out, TILE_MIN_ROWS), layer->in);
}

Tower *tower_create(Stack *stack, const Optimizer *optimizer, uint32_t threads) {
    Tower *tower = MD_NEW(Tower, 1);

    tower->stack = stack;
    tower->optimizer = optimizer;
    for (uint32_t l = 0; l < stack->depth; l++) {
        const Layer *layer = &stack->layer[l];

        tower->weight[l] =
            optimizer_track(optimizer, layer->weight, (size_t)layer->in * layer->out);
        tower->bias[l] = optimizer_track(optimizer, layer->bias, layer->out);
        tower->tile_size = MD_MAX(tower->tile_size, tile_rows(layer) * layer->out);
    }
    tower->tiles = MD_NEW(float, tower->tile_size *threads);
    tower->column_start = MD_NEW(size_t, (size_t)stack_inputs(stack) + 2);
    return tower;
}

void tower_confine(Tower *tower, const Branches *branches) {
    const Layer *layer = &tower->stack->layer[0];

    if (layer->out < branches->count)
        md_raise(FAULT_OPTION, "Widen the first layer with the option \"hidden\".",
                 "%u branches cannot share a layer of %u units", branches->count, layer->out);
    tower->branches = *branches;
    branches_confine(layer->weight, 0, layer->in, layer->out, branches);
}

Pass *tower_add_pass(Tower *tower, uint32_t most_rows, float dropout, uint64_t seed) {
    Pass *pass = pass_create(tower->stack, most_rows, dropout, seed);

    pass->next = tower->passes;
    tower->passes = pass;
    return pass;
}

static void transpose_batch(Tower *tower, const Pass *pass) {
    uint32_t columns = stack_inputs(tower->stack);
    size_t *start = tower->column_start;

    memset(start, 0, ((size_t)columns + 2) * sizeof(size_t));
    for (uint32_t r = 0; r < pass->rows; r++)
        for (uint32_t i = 0; i < pass->sparse[r].count; i++)
            start[pass->sparse[r].column[i] + 2]++;
    for (uint32_t column = 0; column < columns; column++)
        start[column + 2] += start[column + 1];
    ARRAY_RESERVE(tower->row, tower->row_capacity, start[columns + 1] + 1);
    ARRAY_RESERVE(tower->value, tower->value_capacity, start[columns + 1] + 1);
    for (uint32_t r = 0; r < pass->rows; r++)
        for (uint32_t i = 0; i < pass->sparse[r].count; i++) {
            size_t at = start[pass->sparse[r].column[i] + 1]++;

            tower->row[at] = r;
            tower->value[at] = pass->sparse[r].value[i];
        }
}

static void update_sparse(const Tower *tower, float *tile, size_t first, size_t end) {
    size_t width = tower->stack->layer[0].out;

    for (size_t column = first; column < end; column++) {
        size_t at = tower->column_start[column];
        size_t count = tower->column_start[column + 1] - at;

        if (count == 0 && tower->optimizer->kind != OPTIMIZER_ADAM)
            continue;
        kernels->sum_rows(tile, NULL, tower->passes->gradient[0], width, tower->row + at,
                          tower->value + at, count);
        branches_confine(tile, column, 1, width, &tower->branches);
        optimizer_apply(tower->optimizer, &tower->weight[0], column * width, tile, width);
    }
}

static void update_dense(const Tower *tower, uint32_t l, float *tile, size_t first, size_t end) {
    const Layer *layer = &tower->stack->layer[l];

    for (size_t at = first; at < end; at += tile_rows(layer)) {
        size_t rows = MD_MIN(tile_rows(layer), end - at);
        bool any = false;

        for (const Pass *pass = tower->passes; pass; pass = pass->next) {
            if (pass->rows == 0)
                continue;
            blas_multiply(
                tile, rows, layer->out, pass->rows,
                (Operand){(l > 0 ? pass->output[l - 1] : pass->dense) + at, layer->in, true},
                (Operand){pass->gradient[l], layer->out, false}, any);
            any = true;
        }
        if (l == 0)
            branches_confine(tile, at, rows, layer->out, &tower->branches);
        if (any)
            optimizer_apply(tower->optimizer, &tower->weight[l], at * layer->out, tile,
                            rows * layer->out);
    }
}

static void update_bias(const Tower *tower, uint32_t l, float *tile, size_t first, size_t end) {
    size_t width = tower->stack->layer[l].out;

    memset(tile, 0, (end - first) * sizeof(float));
    for (const Pass *pass = tower->passes; pass; pass = pass->next)
        for (size_t r = 0; r < pass->rows; r++)
            kernels->add_scaled(tile, pass->gradient[l] + r * width + first, 1, end - first);
    optimizer_apply(tower->optimizer, &tower->bias[l], first, tile, end - first);
}

static void update_share(void *state, uint32_t part, uint32_t parts) {
    const Tower *tower = state;
    float *tile = tower->tiles + part * tower->tile_size;

    for (uint32_t l = 0; l < tower->stack->depth; l++) {
        const Layer *layer = &tower->stack->layer[l];
        size_t first = share_start(layer->in, part, parts);
        size_t end = share_start(layer->in, part + 1, parts);

        if (l == 0 && tower->passes->sparse)
            update_sparse(tower, tile, first, end);
        else
            update_dense(tower, l, tile, first, end);
        update_bias(tower, l, tile, share_start(layer->out, part, parts),
                    share_start(layer->out, part + 1, parts));
    }
}

void tower_update(Tower *tower) {
    if (tower->passes->sparse)
        transpose_batch(tower, tower->passes);
    team_run(update_share, tower);
    for (Pass *pass = tower->passes; pass; pass = pass->next)
        pass->rows = 0;
}
