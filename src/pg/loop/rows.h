/* Going through many rows of a user's table, some of which may be unfit to score. */
#ifndef MDRIFT_PG_LOOP_ROWS_H
#define MDRIFT_PG_LOOP_ROWS_H

#include "executor/spi.h"

#include "core/model.h"
#include "pg/reader.h"

#define MAX_QUERY_COLUMNS 8

/* The rows of a query that runs with the caller's rights. The caller is connected to SPI. */
typedef struct Rows {
    Portal portal;
    SPITupleTable *batch;
    uint64 next;
    MemoryContext outer;
    MemoryContext per_row; /* current from one rows_next to the next */
    Reader *reader;        /* of the first column */
    Datum values[MAX_QUERY_COLUMNS];
    bool nulls[MAX_QUERY_COLUMNS];
} Rows;

/* The query's first column is the features. The others have these types; InvalidOid is any. */
Rows *rows_open(const char *query, const Oid *types, int type_count);

/* At the end, closes the query and returns to the memory context of rows_open. */
bool rows_next(Rows *rows);

/* A row's features as a model takes them, or why it cannot. */
typedef struct Features {
    const RawRow *row;
    uint64 fingerprint;
    const char *problem;
} Features;

Features features_read(Reader *reader, Datum value, bool is_null, const Model *model);

static inline Features rows_features(Rows *rows, const Model *model) {
    return features_read(rows->reader, rows->values[0], rows->nulls[0], model);
}

/* Call the function. Returns NULL, or the message of an error that `expected` accepts. */
const char *attempt(void (*function)(void *), void *argument, bool (*expected)(int sqlstate));

#endif
