/* The guard against a bad retrain: finding the held-out labels, and saying what they show. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"

#include "core/fingerprint.h"
#include "core/loop/guard.h"
#include "pg/loop/rows.h"
#include "pg/model_type.h"

typedef struct Label {
    bool malicious;
    Span family;
} Label;

static Scorer *scorer_of(Datum value) {
    Digest digest = stored_digest(&model_kind, value);

    return model_cache_get(&digest, value);
}

static bool is_right(Scorer *scorer, const RawRow *row, Label label) {
    const Classes *classes = &scorer->model->classes;

    scorer_load(scorer, row);
    if (classes->hierarchical)
        return scorer_side(scorer) == label.malicious;

    Span predicted = span_at(&classes->name, scorer_side(scorer));

    return fingerprint_of_name(predicted) == fingerprint_of_name(label.family);
}

/*
 * The vectors that the old model held out. The new one holds out the same, but for those whose
 * label has changed: these can only count in its favour, as a correction should.
 */
static Guard compare(Datum old, Datum new, const char *query) {
    static const Oid types[] = {BOOLOID, TEXTOID};
    const History *history = &scorer_of(old)->model->history;
    KeyMap held_out = history_index(history->held_out, history->held_out_count);
    bool(*counted)[2] = palloc0(sizeof(*counted) * history->held_out_count);
    Digest old_digest = stored_digest(&model_kind, old);
    Digest new_digest = stored_digest(&model_kind, new);
    Guard guard = {0};

    for (Rows *rows = rows_open(query, types, lengthof(types)); rows_next(rows);) {
        Scorer *before = model_cache_get(&old_digest, old);
        Features features = rows_features(rows, before->model);
        uint32 index = features.row ? keymap_find(&held_out, features.fingerprint) : MD_NONE;
        Label label = {before->model->classes.hierarchical && DatumGetBool(rows->values[1]), {0}};

        if (index == MD_NONE || counted[index][label.malicious])
            continue;
        counted[index][label.malicious] = true;
        if (!rows->nulls[2])
            label.family = text_of(rows->values[2], TEXTOID);

        bool old_is_right = is_right(before, features.row, label);
        Scorer *after = model_cache_get(&new_digest, new);

        features = rows_features(rows, after->model);
        guard_add(&guard, label.malicious, old_is_right,
                  features.row && is_right(after, features.row, label));
    }
    return guard;
}

/* loop_objection(old, new, query of features, malicious and family) */
PG_FUNCTION_INFO_V1(mdrift_loop_objection);
Datum mdrift_loop_objection(PG_FUNCTION_ARGS) {
    SPI_connect();

    Guard guard =
        compare(PG_GETARG_DATUM(0), PG_GETARG_DATUM(1), text_to_cstring(PG_GETARG_TEXT_PP(2)));

    SPI_finish();
    if (!guard_objects(&guard))
        PG_RETURN_NULL();
    PG_RETURN_TEXT_P(cstring_to_text(
        psprintf("it gets %u of %u held-out labels wrong, where the version before it gets %u",
                 guard.new_errors[0] + guard.new_errors[1], guard.rows[0] + guard.rows[1],
                 guard.old_errors[0] + guard.old_errors[1])));
}
