/*
 * Checking verdicts against labels, for backtest and for the guard against a bad retrain. Both
 * take a query of features, malicious and family.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"

#include "core/arrays.h"
#include "core/fingerprint.h"
#include "core/loop/guard.h"
#include "pg/call.h"
#include "pg/loop/rows.h"

static Rows *open_labels(const text *query) {
    static const Oid types[] = {BOOLOID, TEXTOID};

    return rows_open(text_to_cstring(query), types, lengthof(types));
}

static bool has_label(const Rows *rows, const Model *model) {
    return !rows->nulls[model->classes.hierarchical ? 1 : 2];
}

static bool is_malware(const Rows *rows, const Model *model) {
    return model->classes.hierarchical && DatumGetBool(rows->values[1]);
}

static bool is_right(const Rows *rows, const Model *model, uint32 side) {
    if (model->classes.hierarchical)
        return side == is_malware(rows, model);
    return has_label(rows, model) && fingerprint_of_name(span_at(&model->classes.name, side)) ==
                                         fingerprint_of_name(text_of(rows->values[2], TEXTOID));
}

static uint32 side_of_row(Scorer *scorer, const RawRow *row) {
    scorer_load(scorer, row);
    return scorer_side(scorer);
}

/*
 * On the vectors that the old model held out. The new one holds out the same, but for those whose
 * label has changed: these can only count in its favour, as a correction should.
 */
static Guard compare(FunctionCallInfo fcinfo) {
    const History *history = &call_model(fcinfo)->model->history;
    KeyMap held_out = history_index(history->held_out, history->held_out_count);
    uint8 *counted = MD_NEW(uint8, history->held_out_count); /* a bit for each verdict */
    Digest digest = stored_digest(&model_kind, PG_GETARG_DATUM(1));
    Guard guard = {0};

    for (Rows *rows = open_labels(PG_GETARG_TEXT_PP(2)); rows_next(rows);) {
        Scorer *older = call_model(fcinfo);
        Features features = rows_features(rows, older->model);
        uint32 index = features.row ? keymap_find(&held_out, features.fingerprint) : MD_NONE;
        bool malware = is_malware(rows, older->model);

        if (index == MD_NONE || !has_label(rows, older->model) || counted[index] & 1 << malware)
            continue;
        counted[index] |= 1 << malware;

        bool was_right = is_right(rows, older->model, side_of_row(older, features.row));
        Scorer *newer = model_cache_get(&digest, PG_GETARG_DATUM(1));

        features = rows_features(rows, newer->model);
        guard_add(&guard, malware, was_right,
                  features.row && is_right(rows, newer->model, side_of_row(newer, features.row)));
    }
    return guard;
}

/* loop_objection(old, new, query) */
PG_FUNCTION_INFO_V1(mdrift_loop_objection);
Datum mdrift_loop_objection(PG_FUNCTION_ARGS) {
    SPI_connect();

    Guard guard = compare(fcinfo);

    SPI_finish();
    if (!guard_objects(&guard))
        PG_RETURN_NULL();
    PG_RETURN_TEXT_P(cstring_to_text(
        psprintf("it gets %u of %u held-out labels wrong, where the version before it gets %u",
                 guard.new_errors[0] + guard.new_errors[1], guard.rows[0] + guard.rows[1],
                 guard.old_errors[0] + guard.old_errors[1])));
}

typedef struct Tally {
    int64 rows;
    int64 judged[2][2]; /* by whether the row is malware, and whether the verdict is right */
} Tally;

static Tally count_verdicts(FunctionCallInfo fcinfo) {
    KeyMap vectors = {0};
    size_t capacity = 1;
    uint32 *sides = MD_NEW(uint32, capacity);
    Tally tally = {0};

    for (Rows *rows = open_labels(PG_GETARG_TEXT_PP(1)); rows_next(rows); tally.rows++) {
        Scorer *scorer = call_model(fcinfo);
        const Model *model = scorer->model;
        Features features = rows_features(rows, model);
        size_t known = vectors.count;

        if (!features.row || !has_label(rows, model))
            continue;
        MemoryContextSwitchTo(rows->outer);

        uint32 vector = keymap_intern(&vectors, features.fingerprint);

        ARRAY_RESERVE(sides, capacity, known + 1);
        MemoryContextSwitchTo(rows->per_row);
        if (vector == known)
            sides[vector] = side_of_row(scorer, features.row);
        tally.judged[is_malware(rows, model)][is_right(rows, model, sides[vector])]++;
    }
    return tally;
}

/* loop_tally(model, query) */
PG_FUNCTION_INFO_V1(mdrift_loop_tally);
Datum mdrift_loop_tally(PG_FUNCTION_ARGS) {
    bool hierarchical = call_model(fcinfo)->model->classes.hierarchical;
    Columns columns = {0};

    SPI_connect();

    Tally tally = count_verdicts(fcinfo);

    SPI_finish();
    column_add(&columns, Int64GetDatum(tally.rows), true);
    column_add(&columns, Int64GetDatum(tally.judged[0][1] + tally.judged[1][1]), true);
    column_add(&columns, Int64GetDatum(tally.judged[0][0] + tally.judged[1][0]), true);
    column_add(&columns, Int64GetDatum(tally.judged[1][1]), hierarchical);
    column_add(&columns, Int64GetDatum(tally.judged[0][0]), hierarchical);
    column_add(&columns, Int64GetDatum(tally.judged[1][0]), hierarchical);
    column_add(&columns, Int64GetDatum(tally.judged[0][1]), hierarchical);
    return call_return_row(fcinfo, &columns);
}
