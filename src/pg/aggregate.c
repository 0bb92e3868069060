/*
 * The aggregates fit and refit. All their forms share these functions, and take
 *
 *   [start,] features, [malicious,] family [, options]
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/datum.h"
#include "utils/memutils.h"

#include "core/adapt/pool.h"
#include "core/adapt/replay.h"
#include "pg/host.h"
#include "pg/model_type.h"
#include "pg/numbers_as_text.h"
#include "pg/options_json.h"
#include "pg/reader.h"

/* An argument that must be the same in every row, as the first row passed it. */
typedef struct Constant {
    int position; /* 0 if this form has no such argument */
    bool is_null;
    Datum value;
} Constant;

typedef struct FitState {
    MemoryContext context;
    int features_at;
    int malicious_at; /* 0 in a model of families only */
    int family_at;
    Oid malicious_type;
    Constant start_argument;
    Constant options_argument;

    Reader *reader;
    Model *start;
    Corpus *corpus;
    Pool *pool; /* NULL unless unlabelled rows are wanted */
} FitState;

static Constant constant_keep(FunctionCallInfo fcinfo, int position) {
    if (position == 0 || PG_ARGISNULL(position))
        return (Constant){position, true, 0};
    return (Constant){position, false, datumCopy(PG_GETARG_DATUM(position), false, -1)};
}

static bool same_options(Datum a, Datum b) {
    return datumIsEqual(a, b, false, -1) || datum_image_eq(a, b, false, -1);
}

static bool same_model(Datum a, Datum b) {
    if (VARATT_IS_EXTERNAL_ONDISK(DatumGetPointer(a)) && datumIsEqual(a, b, false, -1))
        return true;
    return memcmp(stored_digest(&model_kind, a).bytes, stored_digest(&model_kind, b).bytes,
                  DIGEST_BYTES) == 0;
}

static void constant_check(FunctionCallInfo fcinfo, const Constant *constant,
                           bool (*same)(Datum, Datum), const char *what) {
    if (constant->position == 0)
        return;
    if (constant->is_null != PG_ARGISNULL(constant->position) ||
        (!constant->is_null && !same(constant->value, PG_GETARG_DATUM(constant->position))))
        md_raise(FAULT_OPTION, "Use GROUP BY to train several models.",
                 "every row must give the same %s", what);
}

static Options resolve_options(const FitState *state) {
    const Constant *argument = &state->options_argument;
    Options options = options_from_json(argument->is_null ? NULL : DatumGetJsonbP(argument->value));

    if (state->start)
        return options_inherit(&options, &state->start->options);
    options_resolve(&options);
    return options;
}

static FitState *state_create(FunctionCallInfo fcinfo, bool warm) {
    MemoryContext aggregate;

    if (!AggCheckCallContext(fcinfo, &aggregate))
        elog(ERROR, "an aggregate's step was called outside an aggregate");
    if (warm && PG_ARGISNULL(1))
        ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
                errmsg("the model to start from is NULL"),
                errhint("Use mdrift.fit to train from nothing."));

    MemoryContext context = training_context_create(aggregate);
    MemoryContext previous = MemoryContextSwitchTo(context);
    FitState *state = palloc0(sizeof(FitState));
    int last = PG_NARGS() - 1;
    bool has_options = get_fn_expr_argtype(fcinfo->flinfo, last) == JSONBOID;

    state->context = context;
    state->features_at = warm ? 2 : 1;
    state->family_at = last - has_options;
    if (state->family_at > state->features_at + 1) {
        state->malicious_at = state->features_at + 1;
        state->malicious_type = get_fn_expr_argtype(fcinfo->flinfo, state->malicious_at);
    }
    state->start_argument = constant_keep(fcinfo, warm ? 1 : 0);
    state->options_argument = constant_keep(fcinfo, has_options ? last : 0);
    state->reader = reader_create(get_fn_expr_argtype(fcinfo->flinfo, state->features_at), context);
    if (warm)
        state->start = stored_decode(&model_kind, PG_GETARG_DATUM(1));

    Options options = resolve_options(state);

    state->corpus = corpus_create(&options, state->malicious_at != 0);
    state->pool = pool_create(state->corpus);
    if (warm)
        replay_seed(state->corpus, state->start);
    MemoryContextSwitchTo(previous);
    return state;
}

static Verdict verdict_of(FunctionCallInfo fcinfo, const FitState *state) {
    if (state->malicious_at == 0)
        return VERDICT_NO_COLUMN;
    if (PG_ARGISNULL(state->malicious_at))
        return VERDICT_NULL;

    double label = number_of(PG_GETARG_DATUM(state->malicious_at), state->malicious_type);

    if (label != 0 && label != 1)
        md_raise(FAULT_DATA, "If it means unlabelled, as EMBER's -1 does, pass NULLIF(label, -1).",
                 "malicious must be 0 or 1, not %g", label);
    return label == 1 ? VERDICT_MALWARE : VERDICT_BENIGN;
}

static void add_row(FunctionCallInfo fcinfo, FitState *state) {
    Corpus *corpus = state->corpus;
    Verdict verdict = verdict_of(fcinfo, state);
    Span family = PG_ARGISNULL(state->family_at)
                      ? (Span){0}
                      : text_of(PG_GETARG_DATUM(state->family_at), TEXTOID);
    MemoryContext per_row = MemoryContextSwitchTo(state->context);
    uint32 label = corpus_label(corpus, verdict, family);

    MemoryContextSwitchTo(per_row);
    if ((label == MD_NONE && !state->pool) || PG_ARGISNULL(state->features_at))
        return;

    RawRow *row = reader_read(state->reader, PG_GETARG_DATUM(state->features_at),
                              &corpus->options.columns, NULL);

    raw_row_normalise(row);
    MemoryContextSwitchTo(state->context);
    if (label == MD_NONE)
        pool_offer(state->pool, row);
    else
        corpus_add(corpus, row, label);
    if (corpus->rows == 1 && state->start)
        model_require_continues(state->start, corpus);

    /* Training makes a scaled copy of the rows: refuse now rather than after reading them all. */
    md_reserve(MemoryContextMemAllocated(state->context, false));
    MemoryContextSwitchTo(per_row);
}

static Datum step(FunctionCallInfo fcinfo, bool warm) {
    FitState *state =
        PG_ARGISNULL(0) ? state_create(fcinfo, warm) : (FitState *)PG_GETARG_POINTER(0);

    constant_check(fcinfo, &state->start_argument, same_model, "model to start from");
    constant_check(fcinfo, &state->options_argument, same_options, "options");
    add_row(fcinfo, state);
    PG_RETURN_POINTER(state);
}

PG_FUNCTION_INFO_V1(mdrift_fit_step);
Datum mdrift_fit_step(PG_FUNCTION_ARGS) {
    return step(fcinfo, false);
}

PG_FUNCTION_INFO_V1(mdrift_refit_step);
Datum mdrift_refit_step(PG_FUNCTION_ARGS) {
    return step(fcinfo, true);
}

PG_FUNCTION_INFO_V1(mdrift_fit_final);
Datum mdrift_fit_final(PG_FUNCTION_ARGS) {
    FitState *state = (FitState *)PG_GETARG_POINTER(0);

    if (state->corpus->rows == 0 && state->corpus->options.method == METHOD_NOVELTY)
        md_raise(FAULT_DATA, "Set malicious to false in the rows that are known to be benign.",
                 "cannot train: no row has features and is labelled benign");
    if (state->corpus->rows == 0)
        md_raise(FAULT_DATA,
                 "A row needs features, and either malicious or, without that column, a family.",
                 "cannot train: no row has both features and a label");
    warn_of_numbers_as_text(state->corpus);

    MemoryContext work = training_context_create(state->context);
    MemoryContext previous = MemoryContextSwitchTo(work);
    Model *model = fit_guarded(state->corpus, state->start);

    MemoryContextSwitchTo(previous);

    bytea *value = stored_encode(&model_kind, model);

    MemoryContextDelete(work);
    PG_RETURN_POINTER(value);
}
