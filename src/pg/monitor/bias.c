/* The aggregate sampling_bias. It keeps a random sample of each side, and reads only those rows. */
#include "postgres.h"

#include <math.h>

#include "utils/backend_status.h"
#include "utils/guc.h"
#include "utils/memutils.h"

#include "core/monitor/bias.h"
#include "core/rng.h"
#include "pg/call.h"
#include "pg/host.h"

typedef struct BiasState {
    MemoryContext context;
    Reader *reader;
    Rng rng;
    uint64 rows[SIDES];
    struct varlena *sample[SIDES][BIAS_SAMPLE_ROWS];
} BiasState;

static BiasState *state_create(FunctionCallInfo fcinfo) {
    MemoryContext context;

    if (!AggCheckCallContext(fcinfo, &context))
        elog(ERROR, "an aggregate's step was called outside an aggregate");

    BiasState *state = MemoryContextAllocZero(context, sizeof(BiasState));
    Oid type = get_fn_expr_argtype(fcinfo->flinfo, 1);

    state->context = context;
    state->reader = reader_create(type, context);
    return state;
}

PG_FUNCTION_INFO_V1(mdrift_sampling_bias_step);
Datum mdrift_sampling_bias_step(PG_FUNCTION_ARGS) {
    static const StringList every_column;
    BiasState *state = PG_ARGISNULL(0) ? state_create(fcinfo) : (BiasState *)PG_GETARG_POINTER(0);

    if (PG_ARGISNULL(1) || PG_ARGISNULL(2))
        PG_RETURN_POINTER(state);

    /* This refuses plain text, enums and names. All other features are of variable length. */
    if (state->reader->shape.form == FORM_TEXT)
        reader_read(state->reader, PG_GETARG_DATUM(1), &every_column, NULL);

    int side = PG_GETARG_BOOL(2);
    uint64 seen = state->rows[side]++;
    uint64 place = seen < BIAS_SAMPLE_ROWS ? seen : rng_below(&state->rng, seen + 1);

    if (place < BIAS_SAMPLE_ROWS) {
        MemoryContext previous = MemoryContextSwitchTo(state->context);

        if (state->sample[side][place])
            pfree(state->sample[side][place]);
        state->sample[side][place] = PG_DETOAST_DATUM_COPY(PG_GETARG_DATUM(1));
        MemoryContextSwitchTo(previous);
    }
    PG_RETURN_POINTER(state);
}

static Bias test_samples(BiasState *state) {
    static const StringList every_column;
    MemoryContext work = training_context_create(CurrentMemoryContext);
    MemoryContext previous = MemoryContextSwitchTo(work);
    Corpus *corpus = bias_corpus_create();

    for (int side = 0; side < SIDES; side++)
        for (uint64 i = 0; i < Min(state->rows[side], BIAS_SAMPLE_ROWS); i++) {
            RawRow *row = reader_read(state->reader, PointerGetDatum(state->sample[side][i]),
                                      &every_column, NULL);

            raw_row_normalise(row);
            bias_corpus_add(corpus, row, side);
        }

    Bias bias;

    /* Preparing the rows reports progress, as training does. */
    PG_TRY();
    bias = bias_test(corpus);
    PG_FINALLY();
    pgstat_report_appname(application_name);
    PG_END_TRY();
    MemoryContextSwitchTo(previous);
    MemoryContextDelete(work);
    return bias;
}

PG_FUNCTION_INFO_V1(mdrift_sampling_bias_final);
Datum mdrift_sampling_bias_final(PG_FUNCTION_ARGS) {
    BiasState *state = (BiasState *)PG_GETARG_POINTER(0);
    Bias bias = {"too few rows", NAN, NAN, {NAN, NAN}, NAN};
    Columns columns = {0};

    if (Min(state->rows[REFERENCE], state->rows[CURRENT]) >= BIAS_LEAST_ROWS)
        bias = test_samples(state);
    column_add_name(&columns, bias.verdict);
    for (int side = 0; side < SIDES; side++)
        column_add(&columns, UInt64GetDatum(state->rows[side]), true);
    column_add_real(&columns, bias.auc);
    column_add_double(&columns, bias.auc_p);
    for (int side = 0; side < SIDES; side++)
        column_add_real(&columns, bias.distance[side]);
    column_add_double(&columns, bias.distance_p);
    return call_return_row(fcinfo, &columns);
}
