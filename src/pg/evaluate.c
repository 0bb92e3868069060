/* The aggregates evaluate. Each passes over a row in which an argument is NULL. */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "miscadmin.h"

#include "core/arrays.h"
#include "core/evaluation.h"
#include "pg/call.h"
#include "pg/host.h"
#include "pg/json_writer.h"

typedef struct EvaluateState {
    MemoryContext context;
    Evaluation evaluation;
    bool binary;      /* the classes are false and true, in that order */
    bool no_auroc;    /* rows have no scores */
    bool no_log_loss; /* rows have no probabilities */
    bool no_verdicts; /* rows have only scores, which no cut is known for */
} EvaluateState;

static EvaluateState *state_create(FunctionCallInfo fcinfo) {
    MemoryContext context;

    if (!AggCheckCallContext(fcinfo, &context))
        elog(ERROR, "an aggregate's step was called outside an aggregate");

    EvaluateState *state = MemoryContextAllocZero(context, sizeof(EvaluateState));

    state->context = context;
    return state;
}

static Datum step(FunctionCallInfo fcinfo, void (*add)(EvaluateState *, FunctionCallInfo)) {
    EvaluateState *state =
        PG_ARGISNULL(0) ? state_create(fcinfo) : (EvaluateState *)PG_GETARG_POINTER(0);

    for (int i = 1; i < PG_NARGS(); i++)
        if (PG_ARGISNULL(i))
            PG_RETURN_POINTER(state);
    add(state, fcinfo);
    PG_RETURN_POINTER(state);
}

static void add_verdict(EvaluateState *state, FunctionCallInfo fcinfo) {
    Evaluation *evaluation = &state->evaluation;
    bool truth = PG_GETARG_BOOL(1);
    double score = PG_GETARG_FLOAT8(2);
    bool has_verdict = PG_NARGS() > 3;

    if (isnan(score))
        md_raise(FAULT_DATA, "Use NULL to leave a row out.", "a score is NaN");

    MemoryContext per_row = MemoryContextSwitchTo(state->context);

    if (!state->binary) {
        evaluation_class(evaluation, span_of("false"));
        evaluation_class(evaluation, span_of("true"));
        state->binary = true;
    }
    state->no_log_loss |= score < 0 || score > 1;
    state->no_verdicts = state->no_log_loss && !has_verdict;
    evaluation_add_row(evaluation, truth, has_verdict ? PG_GETARG_BOOL(3) : score > 0.5);
    evaluation_add_score(evaluation, true, truth, score);
    evaluation_add_loss(evaluation, truth ? score : 1 - score);
    MemoryContextSwitchTo(per_row);
}

static void add_family(EvaluateState *state, FunctionCallInfo fcinfo) {
    Evaluation *evaluation = &state->evaluation;
    Span truth = text_of(PG_GETARG_DATUM(1), TEXTOID);
    Span predicted = text_of(PG_GETARG_DATUM(2), TEXTOID);
    MemoryContext per_row = MemoryContextSwitchTo(state->context);

    state->no_auroc = state->no_log_loss = true;
    evaluation_add_row(evaluation, evaluation_class(evaluation, truth),
                       evaluation_class(evaluation, predicted));
    MemoryContextSwitchTo(per_row);
}

typedef struct Chance {
    Span name;
    double probability;
} Chance;

static _Noreturn void refuse_probabilities(void) {
    md_raise(FAULT_DATA, "Use jsonb_object_agg(family, probability) over mdrift.families.",
             "probabilities must be a JSON object of finite numbers, none negative, not all zero");
}

/* Scaled to add up to 1, so that geometric means need no further step. */
static Chance *read_chances(Jsonb *json) {
    Chance *chances = MD_NEW(Chance, JB_ROOT_COUNT(json));
    JsonbIterator *iterator = JsonbIteratorInit(&json->root);
    JsonbValue value;
    double total = 0;

    JsonbIteratorNext(&iterator, &value, true);
    for (Chance *c = chances; JsonbIteratorNext(&iterator, &value, true) == WJB_KEY; c++) {
        CHECK_FOR_INTERRUPTS();
        c->name = span_from_server(value.val.string.val, value.val.string.len);
        JsonbIteratorNext(&iterator, &value, true);
        if (value.type != jbvNumeric)
            refuse_probabilities();
        c->probability = number_of(NumericGetDatum(value.val.numeric), NUMERICOID);
        total += c->probability < 0 ? NAN : c->probability;
    }
    if (!(total > 0 && isfinite(total)))
        refuse_probabilities();
    for (uint32 i = 0; i < JB_ROOT_COUNT(json); i++)
        chances[i].probability /= total;
    return chances;
}

static void add_probabilities(EvaluateState *state, FunctionCallInfo fcinfo) {
    Evaluation *evaluation = &state->evaluation;
    Span name = text_of(PG_GETARG_DATUM(1), TEXTOID);
    Jsonb *json = PG_GETARG_JSONB_P(2);
    const Chance *chances = read_chances(json);
    const Chance *best = chances;
    double of_truth = 0;
    MemoryContext per_row = MemoryContextSwitchTo(state->context);
    uint32 truth = evaluation_class(evaluation, name);

    for (const Chance *c = chances; c < chances + JB_ROOT_COUNT(json); c++) {
        uint32 class_index = evaluation_class(evaluation, c->name);

        evaluation_add_score(evaluation, class_index, class_index == truth, c->probability);
        of_truth = class_index == truth ? c->probability : of_truth;
        best = c->probability > best->probability ? c : best;
    }
    evaluation_add_row(evaluation, truth, evaluation_class(evaluation, best->name));
    evaluation_add_loss(evaluation, of_truth);
    MemoryContextSwitchTo(per_row);
}

PG_FUNCTION_INFO_V1(mdrift_evaluate_verdict);
Datum mdrift_evaluate_verdict(PG_FUNCTION_ARGS) {
    return step(fcinfo, add_verdict);
}

PG_FUNCTION_INFO_V1(mdrift_evaluate_family);
Datum mdrift_evaluate_family(PG_FUNCTION_ARGS) {
    return step(fcinfo, add_family);
}

PG_FUNCTION_INFO_V1(mdrift_evaluate_probabilities);
Datum mdrift_evaluate_probabilities(PG_FUNCTION_ARGS) {
    return step(fcinfo, add_probabilities);
}

/* {"truth": {"predicted": rows}} */
static Datum confusion_of(const Evaluation *evaluation) {
    uint32 count = (uint32)evaluation->cell_index.count;
    Ranked *order = MD_NEW(Ranked, count);
    JsonWriter writer = {0};

    for (uint32 i = 0; i < count; i++)
        order[i] = (Ranked){.major = evaluation->cells[i].truth, .index = i};
    sort_ranked(order, count);
    json_open(&writer, NULL, '{');
    for (uint32 i = 0; i < count; i++) {
        const ConfusionCell *cell = &evaluation->cells[order[i].index];

        CHECK_FOR_INTERRUPTS();
        if (i == 0 || order[i - 1].major != cell->truth)
            json_open(&writer, string_at(&evaluation->class_name, cell->truth), '{');
        json_number(&writer, string_at(&evaluation->class_name, cell->predicted),
                    (double)cell->rows);
        if (i + 1 == count || order[i + 1].major != cell->truth)
            json_close(&writer, '}');
    }
    json_close(&writer, '}');
    return json_finish(&writer);
}

static void add_measure(Columns *columns, double value, bool defined) {
    column_add(columns, Float8GetDatum(value), defined && !isnan(value));
}

/* True and false positives, then false and true negatives. */
static void add_counts(Columns *columns, const Evaluation *evaluation, bool defined) {
    ClassTally no = defined ? evaluation->classes[false] : (ClassTally){0};
    ClassTally yes = defined ? evaluation->classes[true] : (ClassTally){0};
    uint64 counts[] = {yes.right, no.rows - no.right, yes.rows - yes.right, no.right};

    for (size_t i = 0; i < MD_LENGTH(counts); i++)
        column_add(columns, Int64GetDatum((int64)counts[i]), defined);
}

PG_FUNCTION_INFO_V1(mdrift_evaluate_final);
Datum mdrift_evaluate_final(PG_FUNCTION_ARGS) {
    EvaluateState *state = (EvaluateState *)PG_GETARG_POINTER(0);
    Evaluation *evaluation = &state->evaluation;
    bool counted = !state->no_verdicts;
    Columns columns = {0};

    if (evaluation->rows == 0)
        PG_RETURN_NULL();

    Measures measures = evaluation_measure(evaluation, state->binary ? true : MD_NONE);

    column_add(&columns, Int64GetDatum((int64)evaluation->rows), true);
    add_measure(&columns, measures.accuracy, counted);
    add_measure(&columns, measures.precision, counted);
    add_measure(&columns, measures.recall, counted);
    add_measure(&columns, measures.f1, counted);
    add_measure(&columns, measures.log_loss, !state->no_log_loss);
    add_measure(&columns, measures.auroc, !state->no_auroc);
    add_counts(&columns, evaluation, state->binary && counted);
    column_add(&columns, confusion_of(evaluation), counted);
    return call_return_row(fcinfo, &columns);
}
