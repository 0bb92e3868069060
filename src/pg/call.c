#include "postgres.h"

#include <math.h>

#include "access/detoast.h"
#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/tuplestore.h"

#include "core/conformal.h"
#include "pg/call.h"
#include "pg/recall.h"
#include "pg/host.h"
#include "pg/version.h"

/*
 * All that decides what a name means. fn_extra can outlast many statements in PL/pgSQL. Between
 * the same xmin and xmax transactions can only end, so equal counts mean an equal snapshot.
 */
typedef struct Viewpoint {
    int64 transaction_start, subtransaction, command;
    int64 xmin, xmax, running, running_below;
    int64 user, right, number;
} Viewpoint;

typedef struct CallState {
    bool by_name;
    Right right;
    text *name; /* the last one looked up, with its viewpoint and its version */
    Viewpoint viewpoint;
    Version version;
    Memo memo;

    Reader *reader;
    TupleDesc result;

    /* The last model that was stored out of line: knowing it again saves fetching its header. */
    char pointer[TOAST_POINTER_SIZE];
    Digest digest;
} CallState;

static CallState *state_of(FunctionCallInfo fcinfo) {
    FmgrInfo *function = fcinfo->flinfo;

    if (!function->fn_extra) {
        version_require();

        CallState *state = MemoryContextAllocZero(function->fn_mcxt, sizeof(CallState));

        state->by_name = get_fn_expr_argtype(function, 0) == TEXTOID;
        state->right = RIGHT_SCORE;
        function->fn_extra = state;
    }
    return function->fn_extra;
}

static Viewpoint viewpoint_now(const int32 *number, Right right) {
    Snapshot snapshot = GetActiveSnapshot();

    return (Viewpoint){.transaction_start = GetCurrentTransactionStartTimestamp(),
                       .subtransaction = GetCurrentSubTransactionId(),
                       .command = snapshot->curcid,
                       .xmin = snapshot->xmin,
                       .xmax = snapshot->xmax,
                       .running = snapshot->xcnt,
                       .running_below = snapshot->subxcnt,
                       .user = GetUserId(),
                       .right = right,
                       .number = number ? *number : PG_INT64_MIN};
}

const Version *call_version(FunctionCallInfo fcinfo, const int32 *number, Right right) {
    CallState *state = state_of(fcinfo);
    text *name = PG_GETARG_TEXT_PP(0);
    Viewpoint viewpoint = viewpoint_now(number, right);

    if (state->name && memcmp(&viewpoint, &state->viewpoint, sizeof(viewpoint)) == 0 &&
        datumIsEqual(PointerGetDatum(name), PointerGetDatum(state->name), false, -1))
        return &state->version;

    Version version = registry_version(text_to_cstring(name), number, right);
    MemoryContext previous = MemoryContextSwitchTo(fcinfo->flinfo->fn_mcxt);

    if (state->name) {
        pfree(state->name);
        pfree(DatumGetPointer(state->version.value));
        state->name = NULL;
    }
    if (state->memo.context)
        MemoryContextDelete(state->memo.context);
    state->memo = (Memo){0};
    version.value = datumCopy(version.value, false, -1);
    state->version = version;
    state->viewpoint = viewpoint;
    state->name = (text *)DatumGetPointer(datumCopy(PointerGetDatum(name), false, -1));
    MemoryContextSwitchTo(previous);
    return &state->version;
}

Memo *call_memo(FunctionCallInfo fcinfo) {
    Memo *memo = &state_of(fcinfo)->memo;

    if (!memo->context)
        memo->context =
            AllocSetContextCreate(fcinfo->flinfo->fn_mcxt, "mdrift memo", ALLOCSET_DEFAULT_SIZES);
    return memo;
}

void call_require_read(FunctionCallInfo fcinfo) {
    state_of(fcinfo)->right = RIGHT_READ;
}

Datum call_model_value(FunctionCallInfo fcinfo) {
    if (!state_of(fcinfo)->by_name)
        return PG_GETARG_DATUM(0);
    return datumCopy(call_version(fcinfo, NULL, RIGHT_READ)->value, false, -1);
}

Scorer *call_model(FunctionCallInfo fcinfo) {
    CallState *state = state_of(fcinfo);

    if (state->by_name) {
        const Version *version = call_version(fcinfo, NULL, state->right);

        return model_cache_get(&version->digest, version->value);
    }

    Datum value = PG_GETARG_DATUM(0);
    const char *pointer = DatumGetPointer(value);
    bool on_disk = VARATT_IS_EXTERNAL_ONDISK(pointer);

    if (!on_disk || memcmp(pointer, state->pointer, TOAST_POINTER_SIZE) != 0) {
        state->digest = stored_digest(&model_kind, value);
        state->pointer[0] = 0;
        if (on_disk)
            memcpy(state->pointer, pointer, TOAST_POINTER_SIZE);
    }
    return model_cache_get(&state->digest, value);
}

Reader *call_reader(FunctionCallInfo fcinfo) {
    CallState *state = state_of(fcinfo);

    if (!state->reader)
        state->reader =
            reader_create(get_fn_expr_argtype(fcinfo->flinfo, 1), fcinfo->flinfo->fn_mcxt);
    return state->reader;
}

const RawRow *call_features(FunctionCallInfo fcinfo, const Model *model) {
    return reader_read(call_reader(fcinfo), PG_GETARG_DATUM(1), &model->options.columns,
                       &model->vocabulary);
}

Scorer *call_scorer(FunctionCallInfo fcinfo) {
    Scorer *scorer = call_model(fcinfo);

    scorer_load(scorer, call_features(fcinfo, scorer->model));
    return scorer;
}

void column_add_real(Columns *columns, double value) {
    column_add(columns, Float4GetDatum((float4)value), !isnan(value));
}

void column_add_name(Columns *columns, const char *name) {
    column_add(columns, name ? name_to_text(name) : 0, name != NULL);
}

void column_add_double(Columns *columns, double value) {
    column_add(columns, Float8GetDatum(value), !isnan(value));
}

void column_add_class(Columns *columns, const Model *model, uint32 class_index) {
    const char *name = string_at(&model->classes.name, class_index);

    column_add(columns, name_to_text(name), *name != '\0');
}

void columns_add_predicted(Columns *columns, const Model *model, const Prediction *prediction) {
    bool hierarchical = model->classes.hierarchical;

    column_add(columns, BoolGetDatum(prediction->malicious), hierarchical);
    column_add_real(columns, hierarchical ? prediction->p_malicious : NAN);
    column_add_class(columns, model, prediction->class_index);
    column_add_real(columns, prediction->p_class);
}

void columns_add_prediction(Columns *columns, Scorer *scorer) {
    Prediction prediction = recall_prediction(scorer);

    columns_add_predicted(columns, scorer->model, &prediction);
}

void columns_add_scores(Columns *columns, Scorer *scorer) {
    const Model *model = scorer->model;
    Drift drift = recall_drift(scorer);
    double p = drift_p_value(model, drift.value);
    Credibility credibility = recall_credibility(scorer);

    columns_add_prediction(columns, scorer);
    column_add_class(columns, model, drift.nearest_class);
    column_add_real(columns, drift.value);
    column_add(columns, Float8GetDatum(p), !isnan(p));
    column_add(columns, BoolGetDatum(p <= model->options.drift_alpha), !isnan(p));
    column_add_real(columns, recall_pseudo_loss(scorer));
    column_add_real(columns, credibility.credibility);
    column_add_real(columns, credibility.confidence);
}

static void require_columns(TupleDesc descriptor, const Columns *columns) {
    if (!descriptor || descriptor->natts != columns->count)
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("the function's SQL definition does not match the mdrift library"),
                errhint("Run ALTER EXTENSION mdrift UPDATE."));
}

Datum columns_to_row(Columns *columns, TupleDesc descriptor) {
    require_columns(descriptor, columns);
    return HeapTupleGetDatum(heap_form_tuple(descriptor, columns->values, columns->nulls));
}

Datum call_return_row(FunctionCallInfo fcinfo, Columns *columns) {
    CallState *state = state_of(fcinfo);

    if (!state->result) {
        MemoryContext previous = MemoryContextSwitchTo(fcinfo->flinfo->fn_mcxt);
        TupleDesc descriptor;

        get_call_result_type(fcinfo, NULL, &descriptor);
        require_columns(descriptor, columns);
        state->result = BlessTupleDesc(descriptor);
        MemoryContextSwitchTo(previous);
    }
    return columns_to_row(columns, state->result);
}

void call_emit_row(FunctionCallInfo fcinfo, Columns *columns) {
    ReturnSetInfo *set = (ReturnSetInfo *)fcinfo->resultinfo;

    require_columns(set->setDesc, columns);
    tuplestore_putvalues(set->setResult, set->setDesc, columns->values, columns->nulls);
}
