#include "postgres.h"

#include "access/htup_details.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "pg/loop/rows.h"

/* Wide rows are held this many at a time. */
#define BATCH_ROWS 256

Rows *rows_open(const char *query, const Oid *types, int type_count) {
    Rows *rows = palloc0(sizeof(Rows));

    rows->outer = CurrentMemoryContext;
    rows->per_row = AllocSetContextCreate(rows->outer, "mdrift row", ALLOCSET_DEFAULT_SIZES);
    rows->portal =
        SPI_cursor_open_with_args(NULL, query, 0, NULL, NULL, NULL, true, CURSOR_OPT_NO_SCROLL);
    MemoryContextSwitchTo(rows->outer);

    TupleDesc descriptor = rows->portal->tupDesc;
    bool fits = descriptor->natts == 1 + type_count;

    for (int i = 0; fits && i < type_count; i++)
        fits = !OidIsValid(types[i]) || TupleDescAttr(descriptor, i + 1)->atttypid == types[i];
    if (!fits)
        ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
                errmsg("the query does not return the expected columns"));
    rows->reader = reader_create(TupleDescAttr(descriptor, 0)->atttypid, rows->outer);
    return rows;
}

bool rows_next(Rows *rows) {
    CHECK_FOR_INTERRUPTS();
    if (!rows->batch || rows->next == rows->batch->numvals) {
        SPI_freetuptable(rows->batch);
        SPI_cursor_fetch(rows->portal, true, BATCH_ROWS);
        rows->batch = SPI_tuptable;
        rows->next = 0;
    }
    if (rows->batch->numvals == 0) {
        SPI_cursor_close(rows->portal);
        MemoryContextSwitchTo(rows->outer);
        MemoryContextDelete(rows->per_row);
        return false;
    }
    MemoryContextSwitchTo(rows->per_row);
    MemoryContextReset(rows->per_row);
    heap_deform_tuple(rows->batch->vals[rows->next++], rows->batch->tupdesc, rows->values,
                      rows->nulls);
    return true;
}

/*
 * There is no subtransaction, which would cost more than scoring. So an expected error must be one
 * that is raised while the function holds nothing but memory.
 */
const char *attempt(void (*function)(void *), void *argument, bool (*expected)(int sqlstate)) {
    MemoryContext context = CurrentMemoryContext;
    const char *volatile message = NULL;

    PG_TRY();
    function(argument);
    PG_CATCH();
    MemoryContextSwitchTo(context);
    if (!expected(geterrcode()))
        PG_RE_THROW();
    message = CopyErrorData()->message;
    FlushErrorState();
    PG_END_TRY();
    return message;
}

typedef struct Reading {
    Reader *reader;
    Datum value;
    const Model *model;
    RawRow *row;
} Reading;

static void read_features(void *argument) {
    Reading *reading = argument;
    const Vocabulary *vocabulary = &reading->model->vocabulary;

    reading->row =
        reader_read(reading->reader, reading->value, &reading->model->options.columns, vocabulary);
    raw_row_require_shape(reading->row, vocabulary->named, vocabulary->width, "the model's");
}

static bool is_bad_features(int sqlstate) {
    return ERRCODE_TO_CATEGORY(sqlstate) == ERRCODE_DATA_EXCEPTION ||
           sqlstate == ERRCODE_PROGRAM_LIMIT_EXCEEDED || sqlstate == ERRCODE_DATATYPE_MISMATCH ||
           sqlstate == ERRCODE_STATEMENT_TOO_COMPLEX;
}

Features features_read(Reader *reader, Datum value, bool is_null, const Model *model) {
    Reading reading = {reader, value, model, NULL};
    const char *problem =
        is_null ? "the features are NULL" : attempt(read_features, &reading, is_bad_features);

    if (problem)
        return (Features){.problem = problem};
    raw_row_normalise(reading.row);
    return (Features){reading.row, raw_row_fingerprint(reading.row), NULL};
}
