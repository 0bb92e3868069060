/* Choosing the rows to label, for pick and backtest. Each distinct vector is scored once. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/datum.h"

#include "core/arrays.h"
#include "core/fingerprint.h"
#include "core/loop/selection.h"
#include "pg/call.h"
#include "pg/loop/rows.h"

typedef struct Vector {
    uint64 lot;
    float worth;
    uint32 rows;
    Prediction prediction;
    bool taken;       /* a row that has it is labelled, excluded or audited */
    uint32 first_row; /* of those still to be labelled, in the order of their lots */
} Vector;

typedef struct Row {
    Datum id;
    uint64 lot;
    uint32 vector;
    uint32 next_twin;
    bool settled; /* labelled or excluded */
} Row;

typedef struct Picker {
    FunctionCallInfo fcinfo;
    Strategy strategy;
    int32 budget;
    int32 audit;
    int32 picked;

    KeyMap taken;
    KeyMap vector_index;
    Vector *vectors;
    Row *rows;
    size_t row_count, row_capacity, vector_capacity;
} Picker;

static void read_taken(Picker *picker, const char *query) {
    for (Rows *rows = rows_open(query, NULL, 0); rows_next(rows);) {
        Features features = rows_features(rows, call_model(picker->fcinfo)->model);

        MemoryContextSwitchTo(rows->outer);
        if (features.row)
            keymap_intern(&picker->taken, features.fingerprint);
    }
}

static void add_row(Picker *picker, Rows *rows, Scorer *scorer, const Features *features) {
    bool taken = keymap_find(&picker->taken, features->fingerprint) != MD_NONE;

    /* An audit must be free to draw any row, or it would not be a fair sample. */
    if (taken && picker->audit == 0)
        return;

    text *id = DatumGetTextPP(rows->values[1]);
    Span id_bytes = {VARDATA_ANY(id), VARSIZE_ANY_EXHDR(id)};
    size_t known = picker->vector_index.count;

    MemoryContextSwitchTo(rows->outer);

    uint32 vector = keymap_intern(&picker->vector_index, features->fingerprint);

    ARRAY_RESERVE(picker->vectors, picker->vector_capacity, known + 1);
    ARRAY_RESERVE(picker->rows, picker->row_capacity, picker->row_count + 1);
    picker->rows[picker->row_count++] =
        (Row){.id = datumCopy(PointerGetDatum(id), false, -1),
              .lot = selection_lot(scorer->model, fingerprint_of_name(id_bytes)),
              .vector = vector,
              .settled = DatumGetBool(rows->values[2])};
    MemoryContextSwitchTo(rows->per_row);
    if (vector < known) {
        picker->vectors[vector].rows++;
        return;
    }
    scorer_load(scorer, features->row);
    picker->vectors[vector] =
        (Vector){.lot = selection_lot(scorer->model, features->fingerprint),
                 .worth = selection_worth(scorer, picker->strategy, features->fingerprint),
                 .rows = 1,
                 .prediction = scorer_predict(scorer),
                 .taken = taken,
                 .first_row = MD_NONE};
}

static void read_period(Picker *picker, const char *query) {
    static const Oid types[] = {TEXTOID, BOOLOID};
    const char *problem = NULL;
    uint64 unfit = 0;

    for (Rows *rows = rows_open(query, types, lengthof(types)); rows_next(rows);) {
        if (rows->nulls[0] || rows->nulls[1])
            continue;

        Scorer *scorer = call_model(picker->fcinfo);
        Features features = rows_features(rows, scorer->model);

        if (features.row)
            add_row(picker, rows, scorer, &features);
        else if (unfit++ == 0)
            problem = MemoryContextStrdup(rows->outer, features.problem);
    }
    if (unfit > 0)
        ereport(WARNING, errcode(ERRCODE_DATA_EXCEPTION),
                errmsg_plural("%llu row cannot be scored and was passed over",
                              "%llu rows cannot be scored and were passed over", unfit,
                              (unsigned long long)unfit),
                errdetail("For example: %s.", problem));
}

/* A settled row gets no rank: it is there to be recorded as part of the audit. */
static void emit(Picker *picker, const Row *row, const char *reason, uint32 twin) {
    const Vector *vector = &picker->vectors[row->vector];
    ArrayBuildState *twins = initArrayResult(TEXTOID, CurrentMemoryContext, false);
    Columns columns = {0};

    md_check_interrupts();
    for (; twin != MD_NONE; twin = picker->rows[twin].next_twin)
        accumArrayResult(twins, picker->rows[twin].id, false, TEXTOID, CurrentMemoryContext);
    picker->picked += !row->settled;
    column_add(&columns, Int32GetDatum(picker->picked), !row->settled);
    column_add(&columns, row->id, true);
    column_add_real(&columns, vector->worth);
    column_add(&columns, CStringGetTextDatum(reason), true);
    column_add(&columns, makeArrayResult(twins, CurrentMemoryContext), true);
    columns_add_predicted(&columns, call_model(picker->fcinfo)->model, &vector->prediction);
    call_emit_row(picker->fcinfo, &columns);
}

/* The audit is the start of the rows' random order. The rest join their vectors in that order. */
static void draw_rows(Picker *picker) {
    Ranked *order = MD_NEW(Ranked, picker->row_count);
    size_t drawn = 0;

    for (uint32 i = 0; i < picker->row_count; i++)
        order[i] = (Ranked){picker->rows[i].lot, 0, i};
    sort_ranked(order, picker->row_count);
    for (; drawn < picker->row_count && picker->picked < picker->audit; drawn++) {
        const Row *row = &picker->rows[order[drawn].index];

        picker->vectors[row->vector].taken = true;
        emit(picker, row, "audit", MD_NONE);
    }
    for (size_t i = picker->row_count; i-- > drawn;) {
        Row *row = &picker->rows[order[i].index];

        row->next_twin = picker->vectors[row->vector].first_row;
        picker->vectors[row->vector].first_row = order[i].index;
    }
}

static void rank_vectors(Picker *picker) {
    Ranked *order = MD_NEW(Ranked, picker->vector_index.count);
    size_t count = 0;

    for (uint32 v = 0; v < picker->vector_index.count; v++)
        if (!picker->vectors[v].taken)
            order[count++] =
                (Ranked){rank_of_float(-picker->vectors[v].worth), picker->vectors[v].lot, v};
    sort_ranked(order, count);
    for (size_t i = 0; i < count && picker->picked < picker->budget; i++) {
        const Row *row = &picker->rows[picker->vectors[order[i].index].first_row];

        emit(picker, row, strategy_names[picker->strategy], row->next_twin);
    }
}

/* loop_choose(model, query of taken features, query of the period, k, audit, strategy) */
PG_FUNCTION_INFO_V1(mdrift_loop_choose);
Datum mdrift_loop_choose(PG_FUNCTION_ARGS) {
    Picker picker = {.fcinfo = fcinfo,
                     .budget = PG_GETARG_INT32(3),
                     .audit = PG_GETARG_INT32(4),
                     .strategy = strategy_find(text_to_cstring(PG_GETARG_TEXT_PP(5)))};

    InitMaterializedSRF(fcinfo, 0);
    if (picker.budget == 0)
        return (Datum)0;
    SPI_connect();
    read_taken(&picker, text_to_cstring(PG_GETARG_TEXT_PP(1)));
    read_period(&picker, text_to_cstring(PG_GETARG_TEXT_PP(2)));
    for (size_t v = 0; v < picker.vector_index.count; v++) {
        Vector *vector = &picker.vectors[v];

        vector->worth = selection_worth_for_rows(picker.strategy, vector->worth, vector->rows);
    }
    if (picker.row_count > 0) {
        draw_rows(&picker);
        rank_vectors(&picker);
    }
    SPI_finish();
    return (Datum)0;
}

PG_FUNCTION_INFO_V1(mdrift_vector_key);
Datum mdrift_vector_key(PG_FUNCTION_ARGS) {
    const Model *model = call_model(fcinfo)->model;
    Features features = features_read(call_reader(fcinfo), PG_GETARG_DATUM(1), false, model);

    if (!features.row)
        PG_RETURN_NULL();
    PG_RETURN_INT64((int64)features.fingerprint);
}
