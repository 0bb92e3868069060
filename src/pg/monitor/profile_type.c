/*
 * Profiles as SQL values, and the aggregates profile and merge.
 *
 * The aggregates' state has the stored type, so that engines which ship states between servers can
 * split them. While rows arrive it is an expanded object, which is flattened only when it travels.
 */
#include "postgres.h"

#include "utils/expandeddatum.h"
#include "utils/memutils.h"

#include "pg/monitor/profile_type.h"
#include "pg/reader.h"

static void codec_of_profile(Codec *codec, void *profile) {
    profile_codec(codec, profile);
}

const StoredKind profile_kind = {
    "profile", {'M', 'D', 'R', 'P'}, PROFILE_FORMAT, sizeof(Profile), codec_of_profile};

typedef struct ExpandedProfile {
    ExpandedObjectHeader header;
    Profiler profiler;
    Reader *reader;
    Oid reader_type;
    bytea *flat; /* between measuring and flattening */
} ExpandedProfile;

static void forget_flat(ExpandedProfile *state) {
    if (state->flat)
        pfree(state->flat);
    state->flat = NULL;
}

static Size flat_size(ExpandedObjectHeader *header) {
    ExpandedProfile *state = (ExpandedProfile *)header;

    if (!state->flat) {
        MemoryContext scratch =
            AllocSetContextCreate(CurrentMemoryContext, "mdrift summary", ALLOCSET_DEFAULT_SIZES);
        MemoryContext previous = MemoryContextSwitchTo(header->eoh_context);

        profiler_settle(&state->profiler);
        MemoryContextSwitchTo(scratch);

        Profile profile = profiler_summary(&state->profiler);

        MemoryContextSwitchTo(header->eoh_context);
        state->flat = stored_encode(&profile_kind, &profile);
        MemoryContextSwitchTo(previous);
        MemoryContextDelete(scratch);
    }
    return VARSIZE(state->flat);
}

static void flatten_into(ExpandedObjectHeader *header, void *result, Size size) {
    ExpandedProfile *state = (ExpandedProfile *)header;

    flat_size(header);
    memcpy(result, state->flat, size);
    forget_flat(state);
}

static const ExpandedObjectMethods profile_methods = {flat_size, flatten_into};

static void absorb(ExpandedProfile *state, Datum value) {
    const Profile *profile = stored_decode(&profile_kind, value);
    MemoryContext previous = MemoryContextSwitchTo(state->header.eoh_context);

    profiler_add_profile(&state->profiler, profile);
    MemoryContextSwitchTo(previous);
}

/* Argument 0 in a form that may be changed. */
static ExpandedProfile *state_of(FunctionCallInfo fcinfo) {
    MemoryContext parent;

    if (!PG_ARGISNULL(0) && VARATT_IS_EXTERNAL_EXPANDED_RW(PG_GETARG_POINTER(0))) {
        ExpandedProfile *state = (ExpandedProfile *)DatumGetEOHP(PG_GETARG_DATUM(0));

        forget_flat(state);
        return state;
    }
    if (!AggCheckCallContext(fcinfo, &parent))
        parent = CurrentMemoryContext;

    MemoryContext context =
        AllocSetContextCreate(parent, "mdrift profile", ALLOCSET_START_SMALL_SIZES);
    ExpandedProfile *state = MemoryContextAllocZero(context, sizeof(ExpandedProfile));

    EOH_init_header(&state->header, &profile_methods, context);
    if (!PG_ARGISNULL(0))
        absorb(state, PG_GETARG_DATUM(0));
    return state;
}

static Datum state_unchanged(FunctionCallInfo fcinfo) {
    fcinfo->isnull = PG_ARGISNULL(0);
    return PG_GETARG_DATUM(0);
}

PG_FUNCTION_INFO_V1(mdrift_profile_step);
Datum mdrift_profile_step(PG_FUNCTION_ARGS) {
    static const StringList every_column;

    if (PG_ARGISNULL(1))
        return state_unchanged(fcinfo);

    Oid type = get_fn_expr_argtype(fcinfo->flinfo, 1);
    ExpandedProfile *state = state_of(fcinfo);

    if (!state->reader || state->reader_type != type) {
        state->reader = reader_create(type, state->header.eoh_context);
        state->reader_type = type;
    }

    const RawRow *row = reader_read(state->reader, PG_GETARG_DATUM(1), &every_column, NULL);
    MemoryContext previous = MemoryContextSwitchTo(state->header.eoh_context);

    profiler_add_row(&state->profiler, row);
    MemoryContextSwitchTo(previous);
    return EOHPGetRWDatum(&state->header);
}

PG_FUNCTION_INFO_V1(mdrift_profile_combine);
Datum mdrift_profile_combine(PG_FUNCTION_ARGS) {
    if (PG_ARGISNULL(1))
        return state_unchanged(fcinfo);

    ExpandedProfile *state = state_of(fcinfo);

    absorb(state, PG_GETARG_DATUM(1));
    return EOHPGetRWDatum(&state->header);
}

PG_FUNCTION_INFO_V1(mdrift_profile_final);
Datum mdrift_profile_final(PG_FUNCTION_ARGS) {
    PG_RETURN_POINTER(PG_DETOAST_DATUM(PG_GETARG_DATUM(0)));
}

PG_FUNCTION_INFO_V1(mdrift_profile_in);
Datum mdrift_profile_in(PG_FUNCTION_ARGS) {
    return stored_in(&profile_kind, PG_GETARG_CSTRING(0));
}

PG_FUNCTION_INFO_V1(mdrift_profile_recv);
Datum mdrift_profile_recv(PG_FUNCTION_ARGS) {
    return stored_receive(&profile_kind, (StringInfo)PG_GETARG_POINTER(0));
}

PG_FUNCTION_INFO_V1(mdrift_profile_from_bytea);
Datum mdrift_profile_from_bytea(PG_FUNCTION_ARGS) {
    return stored_admit(&profile_kind, PG_GETARG_BYTEA_P(0));
}
