/* What every function of a model and features does first and last. */
#ifndef MDRIFT_PG_CALL_H
#define MDRIFT_PG_CALL_H

#include "access/tupdesc.h"

#include "pg/loop/registry.h"
#include "pg/model_type.h"
#include "pg/reader.h"

/* These keep their state in fn_extra, so a set-returning caller must materialise its rows. */

/*
 * A scorer of the model in argument 0. model_type.h says how long it lasts.
 *
 * Where SQL declares that argument as text (and the function as STABLE), it is a name: the deployed
 * version is used, and the caller needs the privilege "score".
 */
Scorer *call_model(FunctionCallInfo fcinfo);

/* Make a name need "read" instead. Call it first in a function that reveals training rows. */
void call_require_read(FunctionCallInfo fcinfo);

/* The model in argument 0 as an SQL value. A name needs "read". */
Datum call_model_value(FunctionCallInfo fcinfo);

/* A version of the model that argument 0 names, looked up once for each snapshot. */
const Version *call_version(FunctionCallInfo fcinfo, const int32 *number, Right right);

/* What a function has derived from that version and its snapshot. It is emptied with them. */
typedef struct Memo {
    MemoryContext context;
    void *value;
} Memo;

Memo *call_memo(FunctionCallInfo fcinfo);

/* The features in argument 1, read for that model. */
const RawRow *call_features(FunctionCallInfo fcinfo, const Model *model);

/* The reader that call_features uses. */
Reader *call_reader(FunctionCallInfo fcinfo);

/* Both: the scorer, with the features loaded. */
Scorer *call_scorer(FunctionCallInfo fcinfo);

#define MAX_RESULT_COLUMNS 24

/* The columns of a result row, in order. Start with {0}. */
typedef struct Columns {
    int count;
    Datum values[MAX_RESULT_COLUMNS];
    bool nulls[MAX_RESULT_COLUMNS];
} Columns;

static inline void column_add(Columns *columns, Datum value, bool present) {
    columns->values[columns->count] = value;
    columns->nulls[columns->count++] = !present;
}

/* NaN becomes NULL. */
void column_add_real(Columns *columns, double value);
void column_add_double(Columns *columns, double value);

/* A name in UTF-8, or NULL. */
void column_add_name(Columns *columns, const char *name);

/* NULL for the class of rows that have no known family. */
void column_add_class(Columns *columns, const Model *model, uint32 class_index);

/* The columns of predict, and those of score. */
void columns_add_predicted(Columns *columns, const Model *model, const Prediction *prediction);
void columns_add_prediction(Columns *columns, Scorer *scorer);
void columns_add_scores(Columns *columns, Scorer *scorer);

/* A value of a composite type. */
Datum columns_to_row(Columns *columns, TupleDesc descriptor);

/* The function's composite result. */
Datum call_return_row(FunctionCallInfo fcinfo, Columns *columns);

/* Add a row to the result of a function that has called InitMaterializedSRF. */
void call_emit_row(FunctionCallInfo fcinfo, Columns *columns);

#endif
