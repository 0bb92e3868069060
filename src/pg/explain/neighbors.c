/* The SQL function neighbors: the nearest reference rows, with their ids in the model's source. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "funcapi.h"
#include "utils/builtins.h"

#include "core/arrays.h"
#include "pg/call.h"
#include "pg/loop/rows.h"

/* More than this many are sorted rather than inserted one by one. */
#define FEW_NEIGHBORS 64

/* The source row that stands for a reference row. */
typedef struct Match {
    char *id;
    bool same_label;
} Match;

static bool has_label(const Rows *rows, const Classes *classes, uint32 class_index) {
    bool benign = classes->hierarchical && !rows->nulls[2] && !DatumGetBool(rows->values[2]);
    Span name = span_at(&classes->name, class_index);
    Span family = rows->nulls[3] ? span_of("") : text_of(rows->values[3], TEXTOID);

    if (benign || class_is_benign(classes, class_index))
        return benign && class_is_benign(classes, class_index);
    return family.length == name.length && memcmp(family.start, name.start, name.length) == 0;
}

/* Of the rows with one vector: one that still has the label, then the least id. */
static void offer(Match *match, const char *id, bool same_label, MemoryContext context) {
    if (match->id) {
        int longer = (int)strlen(id) - (int)strlen(match->id);
        bool less = (longer != 0 ? longer : strcmp(id, match->id)) < 0;

        if (same_label == match->same_label ? !less : !same_label)
            return;
        pfree(match->id);
    }
    *match = (Match){MemoryContextStrdup(context, id), same_label};
}

/* The source may be a view that scores with other models, so the cache is asked for every row. */
static void match_source(Match *matches, const Version *version, const char *query,
                         MemoryContext context) {
    static const Oid types[] = {TEXTOID, BOOLOID, TEXTOID};
    const References *references =
        &model_cache_get(&version->digest, version->value)->model->references;
    uint32 *first = MD_NEW(uint32, references->count); /* plus one, by vector */
    uint32 *next = MD_NEW(uint32, references->count);  /* plus one, by reference */
    KeyMap vectors = {0};

    for (uint32 r = 0; r < references->count; r++) {
        uint32 vector = keymap_intern(&vectors, references->fingerprint[r]);

        next[r] = first[vector];
        first[vector] = r + 1;
    }
    for (Rows *rows = rows_open(query, types, lengthof(types)); rows_next(rows);) {
        const Model *model = model_cache_get(&version->digest, version->value)->model;
        Features features = rows_features(rows, model);
        uint32 vector = features.row ? keymap_find(&vectors, features.fingerprint) : MD_NONE;

        if (vector == MD_NONE || rows->nulls[1])
            continue;
        for (uint32 r = first[vector]; r-- > 0; r = next[r])
            offer(&matches[r], TextDatumGetCString(rows->values[1]),
                  has_label(rows, &model->classes, model->references.class_index[r]), context);
    }
}

/* By reference row. The source is read once for a statement, however many rows it asks about. */
static const Match *matches_by_name(FunctionCallInfo fcinfo) {
    uint32 count = call_model(fcinfo)->model->references.count;
    const Version *version = call_version(fcinfo, NULL, RIGHT_READ);
    Memo *memo = call_memo(fcinfo);
    Oid type = TEXTOID;
    Datum name = PG_GETARG_DATUM(0);

    if (memo->value)
        return memo->value;

    Match *matches = MemoryContextAllocZero(memo->context, count * sizeof(Match));

    SPI_connect();
    SPI_execute_with_args("SELECT mdrift.neighbors_query($1)", 1, &type, &name, NULL, true, 1);

    const char *query = SPI_getvalue(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, 1);

    if (query)
        match_source(matches, version, query, memo->context);
    SPI_finish();
    return memo->value = matches;
}

static Neighbor *nearest_references(Scorer *scorer, uint32 *wanted) {
    uint32 count = scorer->model->references.count;
    const float *distances = scorer_reference_distances(scorer);
    Neighbor *nearest = MD_NEW(Neighbor, *wanted = Min(*wanted, count));

    if (*wanted <= FEW_NEIGHBORS) {
        *wanted = neighbors_nearest(nearest, *wanted, distances, count);
        return nearest;
    }

    Ranked *order = MD_NEW(Ranked, count);

    for (uint32 r = 0; r < count; r++)
        order[r] = (Ranked){.major = rank_of_float(distances[r]), .index = r};
    sort_ranked(order, count);
    for (uint32 i = 0; i < *wanted; i++)
        nearest[i] = (Neighbor){order[i].index, distances[order[i].index]};
    return nearest;
}

PG_FUNCTION_INFO_V1(mdrift_neighbors);
Datum mdrift_neighbors(PG_FUNCTION_ARGS) {
    if (PG_GETARG_INT32(2) < 1)
        md_raise(FAULT_OPTION, "Ask for one neighbor or more.", "k must be at least 1, not %d",
                 PG_GETARG_INT32(2));
    call_require_read(fcinfo);

    bool by_name = get_fn_expr_argtype(fcinfo->flinfo, 0) == TEXTOID;
    const Match *matches = by_name ? matches_by_name(fcinfo) : NULL;
    Scorer *scorer = call_scorer(fcinfo);
    const Model *model = scorer->model;
    uint32 count = PG_GETARG_INT32(2);
    const Neighbor *nearest = nearest_references(scorer, &count);

    InitMaterializedSRF(fcinfo, 0);
    for (uint32 i = 0; i < count; i++) {
        uint32 class_index = model->references.class_index[nearest[i].reference];
        const char *id = matches ? matches[nearest[i].reference].id : NULL;
        Columns columns = {0};

        column_add(&columns, UInt32GetDatum(i + 1), true);
        column_add(&columns, id ? CStringGetTextDatum(id) : 0, id != NULL);
        column_add(&columns, BoolGetDatum(!class_is_benign(&model->classes, class_index)),
                   model->classes.hierarchical);
        column_add_class(&columns, model, class_index);
        column_add_real(&columns, nearest[i].distance);
        call_emit_row(fcinfo, &columns);
    }
    return (Datum)0;
}
