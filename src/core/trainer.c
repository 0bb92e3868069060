#include "core/trainer.h"

#include <math.h>
#include <string.h>

#include "core/threads.h"

/* Above this share of nonzero inputs, OpenBLAS beats the sparse first layer. */
#define DENSE_SHARE 0.25

#define EASE_IN_STEPS 20

static bool alters_rows(const Trainer *trainer) {
    return trainer->input_dropout > 0 || trainer->dataset->branches.count > 1;
}

static void make_inputs(Trainer *trainer) {
    const Dataset *dataset = trainer->dataset;
    double cells = (double)dataset->training_count * dataset->columns;
    uint32_t longest = 0;

    for (uint32_t i = 0; i < dataset->training_count; i++)
        longest = MD_MAX(longest, dataset->examples[i].row.count);
    for (uint32_t i = 0; i < dataset->unlabelled_count; i++)
        longest = MD_MAX(longest, dataset->unlabelled[i].row.count);
    trainer->sparse = MD_NEW(SparseRow, trainer->batch_size);
    for (uint32_t i = 0; alters_rows(trainer) && i < trainer->batch_size; i++)
        trainer->sparse[i] = sparse_row_make(longest);
    if ((double)dataset->training_entries > DENSE_SHARE * cells)
        trainer->dense = MD_NEW(float, (size_t)trainer->batch_size * dataset->columns);
}

Trainer *trainer_create(const Dataset *dataset, const Options *options, Stack *encoder,
                        Optimizer optimizer, Rng rng) {
    Trainer *trainer = MD_NEW(Trainer, 1);

    *trainer = (Trainer){.dataset = dataset,
                         .batch_size = options->batch_size,
                         .threads = options->threads,
                         .input_dropout = (float)options->input_dropout,
                         .optimizer = optimizer,
                         .rng = rng};
    trainer->encoder = trainer_add_pass(trainer, encoder, 0);
    tower_confine(trainer->towers[0], &dataset->branches);
    make_inputs(trainer);
    trainer->twins = twins_make(trainer->batch_size);
    trainer->embedding = MD_NEW(float, (size_t)trainer->batch_size *stack_outputs(encoder));
    trainer->gradient = MD_NEW(float, (size_t)trainer->batch_size *stack_outputs(encoder));
    return trainer;
}

Pass *trainer_add_pass(Trainer *trainer, Stack *stack, float dropout) {
    uint32_t t = 0;

    while (t < trainer->tower_count && trainer->stacks[t] != stack)
        t++;
    if (t == trainer->tower_count) {
        trainer->stacks[t] = stack;
        trainer->towers[t] = tower_create(stack, &trainer->optimizer, trainer->threads);
        trainer->tower_count++;
    }
    return tower_add_pass(trainer->towers[t], trainer->batch_size, dropout,
                          rng_next(&trainer->rng));
}

Pass *trainer_add_encoder_pass(Trainer *trainer) {
    if (!trainer->dense)
        trainer->dense = MD_NEW(float, (size_t)trainer->batch_size * trainer->dataset->columns);
    return trainer_add_pass(trainer, trainer->stacks[0], 0);
}

void trainer_add_term(Trainer *trainer, LossTerm *term) {
    term->next = trainer->terms;
    trainer->terms = term;
}

static void drop_inputs(SparseRow *out, const SparseRow *row, float dropout, Rng *rng) {
    float boost = 1 / (1 - dropout);
    uint16_t cut = (uint16_t)(dropout * 65536);
    uint64_t draws = 0;
    uint32_t kept = 0;

    for (uint32_t i = 0; i < row->count; i++) {
        draws = i % 4 ? draws >> 16 : rng_next(rng);
        out->column[kept] = row->column[i];
        out->value[kept] = row->value[i] * boost;
        kept += (uint16_t)draws >= cut;
    }
    out->count = kept;
}

static const float *embed_batch(Trainer *trainer, const Example **examples, uint32_t size) {
    const Branches *branches = &trainer->dataset->branches;
    size_t columns = trainer->dataset->columns;

    for (uint32_t i = 0; i < size; i++) {
        uint32_t left_out = branches_draw(branches, &trainer->rng);

        if (alters_rows(trainer))
            drop_inputs(&trainer->sparse[i], &examples[i]->row, trainer->input_dropout,
                        &trainer->rng);
        else
            trainer->sparse[i] = examples[i]->row;
        if (left_out != MD_NONE)
            branches_leave_out(&trainer->sparse[i], &trainer->sparse[i], branches, left_out);
    }
    if (!trainer->dense)
        return pass_forward_sparse(trainer->encoder, trainer->sparse, size);
    memset(trainer->dense, 0, size * columns * sizeof(float));
    for (uint32_t i = 0; i < size; i++)
        sparse_row_scatter(trainer->dense + i * columns, &trainer->sparse[i]);
    return pass_forward(trainer->encoder, trainer->dense, size);
}

double trainer_step(Trainer *trainer, const Example **examples, uint32_t size, double rate) {
    Twins *twins = &trainer->twins;
    uint32_t width = stack_outputs(trainer->encoder->stack);
    Batch batch = {size - trainer->unlabelled, width, examples,           trainer->embedding,
                   trainer->gradient,          twins, trainer->unlabelled};
    double loss = 0;

    twins_find(twins, examples, size, !alters_rows(trainer));
    rows_copy_from(trainer->embedding, twins->place,
                   embed_batch(trainer, twins->distinct, twins->count), size, width);
    memset(trainer->gradient, 0, (size_t)size * width * sizeof(float));
    for (LossTerm *term = trainer->terms; term; term = term->next)
        loss += term->apply(term, &batch);
    md_check_interrupts();
    rows_add_to(pass_output_gradient(trainer->encoder), twins->place, trainer->gradient, size,
                width);
    pass_backward(trainer->encoder, NULL);
    optimizer_advance(&trainer->optimizer, rate);
    for (uint32_t t = 0; t < trainer->tower_count; t++) {
        md_check_interrupts();
        tower_update(trainer->towers[t]);
    }
    return loss;
}

static double rate_at(const Schedule *schedule, uint64_t step, uint64_t steps_per_epoch) {
    uint64_t decays = step / (10 * steps_per_epoch);
    double rate = schedule->rate * pow(schedule->decay, (double)decays);

    if (schedule->anneal)
        rate *= fmin(1, (double)(step + 1) / EASE_IN_STEPS) *
                (1 - (double)step / (double)schedule->steps);
    return rate;
}

/* A ReLU hides NaN from the loss, and no loss follows the last step. */
static void check_weights(const Stack *stack) {
    for (const Layer *layer = stack->layer; layer < stack->layer + stack->depth; layer++) {
        require_converged(layer->weight, (size_t)layer->in * layer->out, "a weight");
        require_converged(layer->bias, layer->out, "a weight");
    }
}

void trainer_run(LossCurve *curve, Trainer *trainer, Sampler *sampler, Schedule schedule) {
    const Example **examples = MD_NEW(const Example *, trainer->batch_size);
    uint64_t epochs = (schedule.steps + sampler->steps_per_epoch - 1) / sampler->steps_per_epoch;
    uint64_t period =
        sampler->steps_per_epoch * ((epochs + MAX_CURVE_POINTS - 1) / MAX_CURVE_POINTS);
    double sum = 0;

    *curve = (LossCurve){.steps = schedule.steps, .loss = MD_NEW(float, MAX_CURVE_POINTS)};
    team_start(trainer->threads);
    for (uint64_t step = 0; step < schedule.steps; step++) {
        md_progress("encoder", step, schedule.steps);
        sum += trainer_step(trainer, examples, sampler->next(sampler, examples),
                            rate_at(&schedule, step, sampler->steps_per_epoch));
        if (!isfinite((float)sum))
            md_raise(FAULT_DIVERGED, "Lower the option \"learning_rate\".",
                     "training diverged: the loss is NaN or infinite at step %llu",
                     (unsigned long long)step + 1);
        if ((step + 1) % period == 0 || step + 1 == schedule.steps) {
            curve->loss[curve->count++] = (float)(sum / (double)(step % period + 1));
            sum = 0;
        }
    }
    team_stop();
    for (uint32_t t = 0; t < trainer->tower_count; t++) {
        check_weights(trainer->stacks[t]);
        stack_round(trainer->stacks[t]);
    }
}
