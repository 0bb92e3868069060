/* The rows of frontier_drift. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "funcapi.h"
#include "utils/builtins.h"

#include "core/monitor/frontier.h"
#include "pg/call.h"
#include "pg/loop/rows.h"

enum { AT_FEATURES, AT_MALICIOUS, AT_FAMILY, AT_IS_CURRENT };

static void count_rows(Frontier *frontier, const char *query) {
    static const Oid types[] = {BOOLOID, TEXTOID, BOOLOID};
    const Model *model = frontier->scorer->model;
    MemoryContext lasting = CurrentMemoryContext;

    SPI_connect();
    for (Rows *rows = rows_open(query, types, lengthof(types)); rows_next(rows);) {
        Features features = rows_features(rows, model);
        Span family =
            rows->nulls[AT_FAMILY] ? (Span){0} : text_of(rows->values[AT_FAMILY], TEXTOID);
        Verdict verdict = !model->classes.hierarchical || rows->nulls[AT_MALICIOUS]
                              ? VERDICT_NO_COLUMN
                          : DatumGetBool(rows->values[AT_MALICIOUS]) ? VERDICT_MALWARE
                                                                     : VERDICT_BENIGN;
        int side = rows->nulls[AT_IS_CURRENT] ? SIDE_IF_HELD_OUT
                                              : DatumGetBool(rows->values[AT_IS_CURRENT]);

        MemoryContextSwitchTo(lasting);

        uint32 label = corpus_label(frontier->labels, verdict, family);

        if (features.row && label != MD_NONE)
            frontier_add(frontier, features.row, label, side);
    }
    SPI_finish();
}

static void columns_add_rates(Columns *columns, Cell hits, Cell total, double p) {
    for (int side = 0; side < SIDES; side++)
        column_add_real(columns, hits.rows[side] / total.rows[side]);
    column_add_double(columns, p);
}

PG_FUNCTION_INFO_V1(mdrift_diagnose_classes);
Datum mdrift_diagnose_classes(PG_FUNCTION_ARGS) {
    int32 number = PG_GETARG_INT32(1);

    /* A copy of its own, since the query may score with other models. */
    const Model *model =
        stored_decode(&model_kind, call_version(fcinfo, &number, RIGHT_READ)->value);
    Frontier *frontier = frontier_create(model);
    uint32 count;

    count_rows(frontier, text_to_cstring(PG_GETARG_TEXT_PP(2)));
    InitMaterializedSRF(fcinfo, 0);
    for (const ClassDrift *c = frontier_diagnose(&count, frontier); count > 0; count--, c++) {
        Columns columns = {0};

        column_add_name(&columns, c->name);
        column_add(&columns, BoolGetDatum(c->is_family), true);
        column_add_name(&columns, c->verdict);
        for (int side = 0; side < SIDES; side++)
            column_add(&columns, Int64GetDatum((int64)c->rows.rows[side]), true);
        columns_add_rates(&columns, c->errors, c->rows, c->error_p);
        columns_add_rates(&columns, c->novel, c->rows, c->novelty_p);
        columns_add_rates(&columns, c->rows, frontier->total, c->share_p);
        call_emit_row(fcinfo, &columns);
    }
    return (Datum)0;
}
