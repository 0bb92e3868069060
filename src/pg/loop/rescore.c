/* Bringing a scores table up to the deployed version. It reads with the caller's rights. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"
#include "utils/timestamp.h"

#include "pg/loop/identity.h"
#include "pg/loop/scores_table.h"

/* The query's columns after the features. The last three are of the row's present score. */
enum { ID = 1, LABELLED, SCORED_AT, VERSION, VECTOR_KEY };

static bool is_current(const Rows *rows, const Deployed *deployed, const Features *features) {
    return !rows->nulls[VERSION] &&
           DatumGetInt32(rows->values[VERSION]) == deployed->version.number &&
           rows->nulls[VECTOR_KEY] == !features->row &&
           (!features->row ||
            (uint64)DatumGetInt64(rows->values[VECTOR_KEY]) == features->fingerprint);
}

/*
 * The caller must be free to write the table, and then does it as its owner, so that the owner's
 * triggers gain nothing. A caller who is under its row policies stays under them.
 */
static Oid writer_of(Oid scores) {
    AclMode needed = ACL_SELECT | ACL_INSERT | ACL_UPDATE | ACL_DELETE;

    if (pg_class_aclmask(scores, GetUserId(), needed, ACLMASK_ALL) != needed)
        aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_TABLE, get_rel_name(scores));
    return check_enable_rls(scores, InvalidOid, true) == RLS_ENABLED ? GetUserId()
                                                                     : owner_of(scores);
}

/*
 * Nothing is written until all is scored, so other writers wait only for the end. A score that a
 * trigger has written in the meantime is left alone.
 */
static uint64 rescore(const char *name, const Settings *settings, const char *query) {
    const Oid types[] = {get_atttype(settings->source, get_attnum(settings->source, settings->id)),
                         BOOLOID, TIMESTAMPTZOID, INT4OID, INT8OID};
    Oid writer = writer_of(settings->scores);
    Rows *rows = rows_open(query, types, lengthof(types));
    ScoresTable *table = scores_table_open(settings);
    Batch batch = batch_begin(table);
    Deployed *deployed = deployed_create(name, CurrentMemoryContext);
    bool any_scored = false;

    while (rows_next(rows)) {
        Features features = deployed_read(deployed, rows->reader, rows->values[0], rows->nulls[0]);
        bool has_score = !rows->nulls[SCORED_AT];
        Entry entry = {.id = rows->values[ID],
                       .labelled = DatumGetBool(rows->values[LABELLED]),
                       .newest =
                           has_score ? DatumGetTimestampTz(rows->values[SCORED_AT]) : DT_NOBEGIN};

        if (rows->nulls[ID] || is_current(rows, deployed, &features))
            continue;
        any_scored |= has_score;
        batch_add(&batch, deployed, &entry, &features);
    }

    Identity caller = identity_assume(writer);
    uint64 written = batch_end(&batch, any_scored ? REPLACE_SCORES : ADD_SCORES);

    /* To a writer who sees only some rows, the others would look deleted. */
    if (check_enable_rls(settings->source, InvalidOid, true) != RLS_ENABLED)
        scores_table_tidy(table);
    identity_restore(caller);
    return written;
}

/* loop_rescore(name, query) */
PG_FUNCTION_INFO_V1(mdrift_loop_rescore);
Datum mdrift_loop_rescore(PG_FUNCTION_ARGS) {
    char *name = text_to_cstring(PG_GETARG_TEXT_PP(0));
    Settings settings;

    registry_version(name, NULL, RIGHT_MANAGE);
    if (!registry_settings(&settings, name) || !get_rel_name(settings.scores) || !settings.id ||
        get_attnum(settings.source, settings.id) <= 0)
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("model \"%s\" has no scores table", name));

    const char *objection = scores_table_objection(name, &settings);

    if (objection)
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("model \"%s\" cannot rescore: %s", name, objection),
                errhint("Call mdrift.watch again."));
    SPI_connect();

    uint64 written = rescore(name, &settings, text_to_cstring(PG_GETARG_TEXT_PP(1)));

    SPI_finish();
    PG_RETURN_INT64((int64)written);
}
