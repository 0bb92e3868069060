/*
 * The aggregates traits(model, features) and group_drift(model, features, id). Traits tell what the
 * reference rows hold, so by name both need the privilege "read".
 */
#include "postgres.h"

#include <math.h>

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/typcache.h"

#include "core/arrays.h"
#include "core/conformal.h"
#include "core/explain/groups.h"
#include "pg/recall.h"
#include "pg/explain/feature_columns.h"
#include "pg/host.h"
#include "pg/loop/rows.h"

/* Smaller groups than these get no traits, which would be most of the result's size. */
#define GROUPS_WITH_TRAITS 1000

/* The final function gets no arguments, so the model is kept: once, however many groups use it. */
typedef struct KeptModel {
    struct KeptModel *next;
    char *name; /* if that is how it was given */
    Digest digest;
    Datum value;
} KeptModel;

typedef struct Shared {
    bool by_name;
    Reader *reader;
    KeptModel *models;
} Shared;

typedef struct Member {
    uint32 vector;
    NullableDatum id;
} Member;

typedef struct State {
    MemoryContext context;
    const KeptModel *model;
    int64 rows;
    int64 unfit;
    const char *problem; /* of the first unfit row */

    Tally tally; /* of traits */

    Corpus *drifting; /* of group_drift */
    Member *members;
    size_t member_capacity;
} State;

static Shared *shared_of(FmgrInfo *function) {
    if (!function->fn_extra) {
        Shared *shared = MemoryContextAllocZero(function->fn_mcxt, sizeof(Shared));

        shared->reader = reader_create(get_fn_expr_argtype(function, 2), function->fn_mcxt);
        shared->by_name = get_fn_expr_argtype(function, 1) == TEXTOID;
        function->fn_extra = shared;
    }
    return function->fn_extra;
}

/* An aggregate's FmgrInfo lasts for one query, so a name is looked up once. */
static const KeptModel *keep_model(FmgrInfo *function, Datum argument) {
    Shared *shared = shared_of(function);
    char *name = shared->by_name ? TextDatumGetCString(argument) : NULL;
    Version version = {.value = argument};

    if (!name)
        version.digest = stored_digest(&model_kind, argument);
    for (const KeptModel *kept = shared->models; kept; kept = kept->next)
        if (name ? strcmp(kept->name, name) == 0
                 : memcmp(kept->digest.bytes, version.digest.bytes, DIGEST_BYTES) == 0)
            return kept;
    if (name)
        version = registry_version(name, NULL, RIGHT_READ);

    MemoryContext previous = MemoryContextSwitchTo(function->fn_mcxt);
    KeptModel kept = {shared->models, name ? pstrdup(name) : NULL, version.digest,
                      datumCopy(version.value, false, -1)};

    shared->models = array_copy(&kept, sizeof(kept));
    MemoryContextSwitchTo(previous);
    return shared->models;
}

static Scorer *scorer_of(const State *state) {
    return model_cache_get(&state->model->digest, state->model->value);
}

static State *state_for(FunctionCallInfo fcinfo) {
    State *state = PG_ARGISNULL(0) ? NULL : (State *)PG_GETARG_POINTER(0);
    const KeptModel *kept = keep_model(fcinfo->flinfo, PG_GETARG_DATUM(1));
    MemoryContext aggregate;

    if (!AggCheckCallContext(fcinfo, &aggregate))
        elog(ERROR, "an aggregate's step was called outside an aggregate");
    if (!state) {
        state = MemoryContextAllocZero(aggregate, sizeof(State));
        *state = (State){.context = training_context_create(aggregate), .model = kept};
    }
    if (memcmp(kept->digest.bytes, state->model->digest.bytes, DIGEST_BYTES) != 0)
        md_raise(FAULT_OPTION, "Use GROUP BY for several models.",
                 "every row must give the same model");
    return state;
}

/* NULL if the model cannot read the row: one bad row must not cost the result for a whole month. */
static const RawRow *next_row(State *state, FunctionCallInfo fcinfo) {
    Features features = features_read(shared_of(fcinfo->flinfo)->reader, PG_GETARG_DATUM(2), false,
                                      scorer_of(state)->model);

    state->rows++;
    if (features.problem && state->unfit++ == 0)
        state->problem = MemoryContextStrdup(state->context, features.problem);
    return features.row;
}

static void report_unfit(const State *state) {
    if (state->unfit > 0)
        ereport(state->unfit == state->rows ? ERROR : WARNING, errcode(ERRCODE_DATA_EXCEPTION),
                errmsg("the model cannot read %lld of %lld rows: %s", (long long)state->unfit,
                       (long long)state->rows, state->problem),
                errhint("Correct their features, or leave those rows out."));
}

static Datum pass_over(FunctionCallInfo fcinfo) {
    fcinfo->isnull = PG_ARGISNULL(0);
    return PG_GETARG_DATUM(0);
}

PG_FUNCTION_INFO_V1(mdrift_traits_step);
Datum mdrift_traits_step(PG_FUNCTION_ARGS) {
    if (PG_ARGISNULL(1) || PG_ARGISNULL(2))
        return pass_over(fcinfo);

    State *state = state_for(fcinfo);
    const RawRow *row = next_row(state, fcinfo);
    MemoryContext previous = MemoryContextSwitchTo(state->context);

    if (row)
        tally_add(&state->tally, row, 1);
    MemoryContextSwitchTo(previous);
    PG_RETURN_POINTER(state);
}

PG_FUNCTION_INFO_V1(mdrift_group_drift_step);
Datum mdrift_group_drift_step(PG_FUNCTION_ARGS) {
    if (PG_ARGISNULL(1) || PG_ARGISNULL(2))
        return pass_over(fcinfo);

    State *state = state_for(fcinfo);
    const RawRow *row = next_row(state, fcinfo);
    Scorer *scorer = scorer_of(state);
    float cut = drift_cut(scorer->model);

    if (isinf(cut))
        md_raise(FAULT_METHOD, "Train on more rows, or raise drift_alpha.",
                 "the model has too few calibration rows to say which rows drift");
    if (!row)
        PG_RETURN_POINTER(state);
    scorer_load(scorer, row);
    if (recall_drift(scorer).value <= cut)
        PG_RETURN_POINTER(state);

    MemoryContext previous = MemoryContextSwitchTo(state->context);

    if (!state->drifting)
        state->drifting = MD_NEW(Corpus, 1);

    size_t at = state->drifting->rows;

    corpus_add(state->drifting, row, LABEL_UNKNOWN);
    ARRAY_RESERVE(state->members, state->member_capacity, at + 1);
    state->members[at] = (Member){
        keymap_find(&state->drifting->vector_index, raw_row_fingerprint(row)),
        {PG_ARGISNULL(3) ? 0 : PointerGetDatum(PG_GETARG_TEXT_P_COPY(3)), PG_ARGISNULL(3)}};
    MemoryContextSwitchTo(previous);
    PG_RETURN_POINTER(state);
}

static TupleDesc descriptor_of_elements(Oid array_type) {
    return lookup_rowtype_tupdesc_copy(get_element_type(array_type), -1);
}

static Datum array_of_rows(Datum *rows, uint32 count, TupleDesc descriptor) {
    return PointerGetDatum(
        construct_array(rows, (int)count, descriptor->tdtypeid, -1, false, TYPALIGN_DOUBLE));
}

static Datum traits_to_array(const Traits *traits, const Model *model, TupleDesc descriptor) {
    Datum rows[MAX_TRAITS];

    for (uint32 i = 0; i < traits->count; i++) {
        const Trait *trait = &traits->trait[i];
        KeyKind kind = key_kind(trait->setting.key);
        Columns columns = {0};

        columns_add_feature(&columns, model, &trait->setting);
        column_add(&columns, span_to_text(trait->setting.name.category), kind == KEY_CATEGORY);
        column_add(&columns, BoolGetDatum(kind == KEY_MISSING), true);
        column_add_real(&columns, trait->mean);
        column_add_real(&columns, trait->training_mean);
        column_add_real(&columns, trait->strength);
        column_add_unseen(&columns, model, &trait->setting);
        rows[i] = columns_to_row(&columns, descriptor);
    }
    return array_of_rows(rows, traits->count, descriptor);
}

PG_FUNCTION_INFO_V1(mdrift_traits_final);
Datum mdrift_traits_final(PG_FUNCTION_ARGS) {
    const State *state = (State *)PG_GETARG_POINTER(0);
    TupleDesc descriptor = descriptor_of_elements(get_func_rettype(fcinfo->flinfo->fn_oid));
    Scorer *scorer = scorer_of(state);
    Traits traits = traits_of(&state->tally, scorer);

    report_unfit(state);
    return traits_to_array(&traits, scorer->model, descriptor);
}

/* A group's ids in their order of arrival, and the first that has its representative's vector. */
typedef struct GroupIds {
    int count;
    Datum *values;
    bool *nulls;
    bool represented;
    NullableDatum representative;
} GroupIds;

static GroupIds *ids_by_group(const State *state, const Groups *groups) {
    GroupIds *all = MD_NEW(GroupIds, groups->count);

    for (uint32 g = 0; g < groups->count; g++)
        all[g] = (GroupIds){.values = MD_NEW(Datum, groups->group[g].rows),
                            .nulls = MD_NEW(bool, groups->group[g].rows)};
    for (const Member *m = state->members; m < state->members + state->drifting->rows; m++) {
        uint32 g = groups->group_of[m->vector];
        GroupIds *ids = &all[g];

        ids->values[ids->count] = m->id.value;
        ids->nulls[ids->count++] = m->id.isnull;
        if (!ids->represented && m->vector == groups->group[g].representative) {
            ids->represented = true;
            ids->representative = m->id;
        }
    }
    return all;
}

static Datum ids_to_array(GroupIds *ids) {
    int first = 1;

    return PointerGetDatum(construct_md_array(ids->values, ids->nulls, 1, &ids->count, &first,
                                              TEXTOID, -1, false, TYPALIGN_INT));
}

PG_FUNCTION_INFO_V1(mdrift_group_drift_final);
Datum mdrift_group_drift_final(PG_FUNCTION_ARGS) {
    const State *state = (State *)PG_GETARG_POINTER(0);
    TupleDesc descriptor = descriptor_of_elements(get_func_rettype(fcinfo->flinfo->fn_oid));

    report_unfit(state);
    if (!state->drifting)
        PG_RETURN_ARRAYTYPE_P(construct_empty_array(descriptor->tdtypeid));

    /* The traits are a candidate's last column. */
    TupleDesc trait_descriptor =
        descriptor_of_elements(TupleDescAttr(descriptor, descriptor->natts - 1)->atttypid);
    Scorer *scorer = scorer_of(state);
    Groups groups = groups_find(state->drifting, scorer);
    GroupIds *ids = ids_by_group(state, &groups);
    Datum *rows = MD_NEW(Datum, groups.count);

    for (uint32 g = 0; g < groups.count; g++) {
        const DriftGroup *group = &groups.group[g];
        bool described = g < GROUPS_WITH_TRAITS;
        Traits traits = {0};
        Columns columns = {0};

        md_check_interrupts();
        if (described)
            traits = group_traits(group, state->drifting, scorer);
        column_add(&columns, UInt32GetDatum(g + 1), true);
        column_add(&columns, Int64GetDatum((int64)group->rows), true);
        column_add(&columns, Int64GetDatum(group->count), true);
        column_add(&columns, ids[g].representative.value, !ids[g].representative.isnull);
        column_add_class(&columns, scorer->model, group->nearest_class);
        column_add_real(&columns, group->drift);
        column_add(&columns, ids_to_array(&ids[g]), true);
        column_add(&columns, traits_to_array(&traits, scorer->model, trait_descriptor), described);
        rows[g] = columns_to_row(&columns, descriptor);
    }
    return array_of_rows(rows, groups.count, descriptor);
}
