/*
 * Changing a named model's tables. Their owner can hang triggers, rules and constraints on them, so
 * each statement runs as that owner, whoever asked for it. That is why the statements are fixed.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_class.h"
#include "catalog/pg_type.h"
#include "commands/event_trigger.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"

#include "pg/loop/identity.h"
#include "pg/loop/registry.h"
#include "pg/version.h"

/* In the statements, $1 is the entry, $2 the number, and $3 the caller's name. */
typedef struct Action {
    const char *name;
    Right right;
    Part entry;
    const char *sql; /* @0, @1 and @2 are the model's tables, in the order of Part */
} Action;

/*
 * Callers hold registry_lock. Under it only an old snapshot can conflict, and ON CONFLICT then
 * raises the serialization failure that clients know to retry. FOR KEY SHARE does the same if the
 * version was pruned since the snapshot.
 */
static const Action actions[] = {
    {"lock", RIGHT_MANAGE, PART_SETTINGS, "SELECT 0 FROM @0 FOR UPDATE"},
    {"touch", RIGHT_MANAGE, PART_SETTINGS, "UPDATE @0 SET watched = watched"},
    {"watch", RIGHT_MANAGE, PART_SETTINGS,
     "UPDATE @0 SET scores_table = $1.scores_table, watched = true"},
    {"unwatch", RIGHT_MANAGE, PART_SETTINGS, "UPDATE @0 SET watched = false"},
    {"set_source", RIGHT_OWN, PART_SETTINGS,
     "UPDATE @0 SET source = $1.source, id_column = $1.id_column, columns = $1.columns, "
     "features_column = $1.features_column, malicious_column = $1.malicious_column, "
     "family_column = $1.family_column, seen_at_column = $1.seen_at_column, benign = $1.benign, "
     "scores_table = CASE WHEN (source, id_column) = ($1.source, $1.id_column) "
     "THEN scores_table END"},
    {"add", RIGHT_MANAGE, PART_VERSIONS,
     "INSERT INTO @1 (version, created_by, parent, since, until, note, description, model) "
     "VALUES ((SELECT coalesce(max(version), 0) + 1 FROM @1), $3, $1.parent, $1.since, $1.until, "
     "$1.note, $1.description, $1.model) ON CONFLICT DO NOTHING RETURNING version"},
    {"deploy", RIGHT_MANAGE, PART_DEPLOYMENTS,
     "INSERT INTO @2 (number, version, deployed_by, reason) "
     "VALUES ((SELECT coalesce(max(number), 0) + 1 FROM @2), "
     "(SELECT version FROM @1 WHERE version = $1.version FOR KEY SHARE), $3, $1.reason) "
     "ON CONFLICT DO NOTHING"},
    {"prune", RIGHT_MANAGE, PART_DEPLOYMENTS,
     "DELETE FROM @1 WHERE version <> $1.version "
     "AND version IN (SELECT version FROM @1 ORDER BY 1 DESC OFFSET $2)"},
};

/* The lock keeps the name from passing to another role's table before the statement runs. */
static char *locked_table(const char *name, Part part, Oid owner) {
    Oid table = registry_relation(name, part);

    LockRelationOid(table, AccessShareLock);
    if (table != registry_relation(name, part) || owner_of(table) != owner)
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
                errmsg("a table of model \"%s\" is missing, or has another owner", name));
    return quote_qualified_identifier(STORE_SCHEMA, get_rel_name(table));
}

static char *with_tables(const char *sql, const char *name, Oid owner) {
    StringInfo whole = makeStringInfo();

    for (; *sql; sql++)
        if (*sql == '@')
            appendStringInfoString(whole, locked_table(name, (Part)(*++sql - '0'), owner));
        else
            appendStringInfoChar(whole, *sql);
    return whole->data;
}

static const Action *action_of(FunctionCallInfo fcinfo) {
    for (size_t i = 0; !PG_ARGISNULL(0) && !PG_ARGISNULL(1) && i < lengthof(actions); i++)
        if (strcmp(text_to_cstring(PG_GETARG_TEXT_PP(1)), actions[i].name) == 0 &&
            get_fn_expr_argtype(fcinfo->flinfo, 2) == registry_type(actions[i].entry))
            return &actions[i];
    md_raise(FAULT_OPTION, NULL, "the registry has no such action");
}

/* registry_write(name, action, entry, number): what the statement returns, or else its row count.
 */
PG_FUNCTION_INFO_V1(mdrift_registry_write);
Datum mdrift_registry_write(PG_FUNCTION_ARGS) {
    const Action *action = action_of(fcinfo);
    char *name = text_to_cstring(PG_GETARG_TEXT_PP(0));
    Oid types[] = {registry_type(action->entry), INT4OID, TEXTOID};
    Datum values[] = {PG_GETARG_DATUM(2), PG_GETARG_DATUM(3),
                      CStringGetTextDatum(GetUserNameFromId(GetUserId(), false))};
    char nulls[] = {PG_ARGISNULL(2) ? 'n' : ' ', PG_ARGISNULL(3) ? 'n' : ' ', ' '};
    bool is_null = false;

    registry_require(name, action->right);

    Oid owner = owner_of(registry_relation(name, PART_VERSIONS));
    const char *sql = with_tables(action->sql, name, owner);

    /* Again, now that the tables cannot be swapped. */
    registry_require(name, action->right);

    Identity caller = identity_assume(owner);

    SPI_connect();
    SPI_execute_with_args(sql, lengthof(types), types, values, nulls, false, 0);

    Datum result = SPI_tuptable && SPI_processed > 0
                       ? SPI_getbinval(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, 1, &is_null)
                       : Int32GetDatum((int32)SPI_processed);

    SPI_finish();
    identity_restore(caller);
    fcinfo->isnull = is_null;
    return result;
}

static void forget_dropped(const char *name) {
    Settings settings;

    if (!registry_settings(&settings, name))
        return;

    const char *sql = OidIsValid(settings.source) && !get_rel_name(settings.source)
                          ? "UPDATE @0 SET source = NULL, scores_table = NULL, watched = false"
                      : OidIsValid(settings.scores) && !get_rel_name(settings.scores)
                          ? "UPDATE @0 SET scores_table = NULL"
                          : NULL;

    if (!sql)
        return;
    sql = with_tables(sql, name, settings.owner);

    Identity caller = identity_assume(settings.owner);

    SPI_execute(sql, false, 0);
    identity_restore(caller);
}

/* One role's model, locked or damaged, must not keep other roles from dropping their tables. */
static void try_to_forget(const char *name) {
    MemoryContext context = CurrentMemoryContext;
    ResourceOwner resources = CurrentResourceOwner;

    BeginInternalSubTransaction(NULL);
    PG_TRY();
    forget_dropped(name);
    ReleaseCurrentSubTransaction();
    PG_CATCH();
    MemoryContextSwitchTo(context);

    ErrorData *error = CopyErrorData();

    FlushErrorState();
    RollbackAndReleaseCurrentSubTransaction();
    if (error->sqlerrcode == ERRCODE_QUERY_CANCELED)
        ReThrowError(error);
    ereport(WARNING, errcode(error->sqlerrcode),
            errmsg("model \"%s\" may still name a dropped table: %s", name, error->message),
            errhint("The next DROP TABLE tries again."));
    PG_END_TRY();
    MemoryContextSwitchTo(context);
    CurrentResourceOwner = resources;
}

/* A dropped table would be dumped as a bare number, which after a restore could mean another. */
PG_FUNCTION_INFO_V1(mdrift_loop_forget_dropped);
Datum mdrift_loop_forget_dropped(PG_FUNCTION_ARGS) {
    ListCell *cell;

    if (!CALLED_AS_EVENT_TRIGGER(fcinfo))
        elog(ERROR, "not called as an event trigger");
    if (!version_matches())
        PG_RETURN_VOID();

    int level = NewGUCNestLevel();

    set_config_option("lock_timeout", "1s", PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0,
                      false);
    SPI_connect();
    SPI_execute("SELECT FROM pg_catalog.pg_event_trigger_dropped_objects() WHERE NOT is_temporary "
                "AND classid OPERATOR(pg_catalog.=) " CppAsString2(RelationRelationId) " LIMIT 1",
                true, 0);
    foreach (cell, SPI_processed > 0 ? registry_names() : NIL)
        try_to_forget(lfirst(cell));
    SPI_finish();
    AtEOXact_GUC(true, level);
    PG_RETURN_VOID();
}
