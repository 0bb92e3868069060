#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/partition.h"
#include "catalog/pg_type.h"
#include "commands/event_trigger.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "pg/loop/watch.h"

static dlist_head watches = DLIST_STATIC_INIT(watches);

Identity identity_assume(Oid role) {
    Identity before;

    GetUserIdAndSecContext(&before.user, &before.flags);
    SetUserIdAndSecContext(role, before.flags | SECURITY_LOCAL_USERID_CHANGE |
                                     SECURITY_RESTRICTED_OPERATION | SECURITY_NOFORCE_RLS);
    before.settings_level = NewGUCNestLevel();
    set_config_option("search_path", "pg_catalog, pg_temp", PGC_USERSET, PGC_S_SESSION,
                      GUC_ACTION_SAVE, true, 0, false);
    return before;
}

void identity_restore(Identity identity) {
    AtEOXact_GUC(false, identity.settings_level);
    SetUserIdAndSecContext(identity.user, identity.flags);
}

/* InvalidOid if there is no such relation. */
static Oid owner_of(Oid relation) {
    HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relation));

    if (!HeapTupleIsValid(tuple))
        return InvalidOid;

    Oid owner = ((Form_pg_class)GETSTRUCT(tuple))->relowner;

    ReleaseSysCache(tuple);
    return owner;
}

/*
 * Anyone can attach our trigger to a table, or edit the settings of a model of their own. So the
 * model must name the table that fired, and the scores must belong to that table's owner.
 */
static const char *check_tables(Watch *watch, Relation relation) {
    const Settings *settings = &watch->settings;

    if (!registry_settings(&watch->settings, watch->name))
        return "the model does not exist";
    if (!settings->watched ||
        (settings->source != watch->relation &&
         !(relation->rd_rel->relispartition &&
           list_member_oid(get_partition_ancestors(watch->relation), settings->source))))
        return "the model does not watch this table";
    LockRelationOid(settings->scores, RowExclusiveLock);
    watch->owner = owner_of(settings->scores);
    if (!OidIsValid(watch->owner))
        return "the scores table has been dropped";
    if (watch->owner != owner_of(settings->source))
        return "the table and its scores table have different owners";
    return NULL;
}

static AttrNumber column_number(const Watch *watch, const char *name) {
    AttrNumber number = get_attnum(watch->relation, name ? name : "");

    return Max(number, InvalidAttrNumber);
}

static const char *find_columns(Watch *watch, TupleDesc descriptor) {
    const Settings *settings = &watch->settings;
    List *names = settings->columns ? settings->columns : list_make1(settings->features);
    const char *label = settings->malicious ? settings->malicious : settings->family;

    watch->id = column_number(watch, settings->id);
    watch->label = column_number(watch, label);
    if (!watch->id || (label && !watch->label))
        return "its column of ids or of labels has been renamed or dropped";
    watch->feature_count = list_length(names);
    watch->features = MD_NEW(AttrNumber, watch->feature_count);
    watch->record = settings->columns ? CreateTemplateTupleDesc(watch->feature_count) : NULL;
    for (int i = 0; i < watch->feature_count; i++) {
        watch->features[i] = column_number(watch, list_nth(names, i));
        if (!watch->features[i])
            return "a column of features has been renamed or dropped";

        Form_pg_attribute column = TupleDescAttr(descriptor, watch->features[i] - 1);

        if (watch->record)
            TupleDescInitEntry(watch->record, (AttrNumber)(i + 1), NameStr(column->attname),
                               column->atttypid, column->atttypmod, 0);
        else
            watch->reader = reader_create(column->atttypid, watch->context);
    }
    if (watch->record) {
        BlessTupleDesc(watch->record);
        watch->reader = reader_create(RECORDOID, watch->context);
    }
    return NULL;
}

/* watch and unwatch replace the triggers, so a change of settings arrives here too. */
static void invalidate(Datum argument, Oid relation) {
    dlist_iter iterator;

    dlist_foreach (iterator, &watches) {
        Watch *watch = dlist_container(Watch, node, iterator.cur);

        if (!OidIsValid(relation) || relation == watch->relation ||
            relation == watch->settings.source || relation == watch->settings.scores)
            watch->valid = false;
    }
}

/* The statements name tables by schema. */
static void invalidate_all(Datum argument, int cache, uint32 hash) {
    invalidate(argument, InvalidOid);
}

static Watch *build(const TriggerData *trigger, const char **problem) {
    static bool listening;
    MemoryContext context =
        AllocSetContextCreate(CurrentMemoryContext, "mdrift watch", ALLOCSET_SMALL_SIZES);
    MemoryContext previous = MemoryContextSwitchTo(context);
    Watch *watch = palloc(sizeof(Watch));

    if (!listening) {
        CacheRegisterRelcacheCallback(invalidate, 0);
        CacheRegisterSyscacheCallback(NAMESPACEOID, invalidate_all, 0);
        listening = true;
    }
    *watch = (Watch){.context = context,
                     .valid = true,
                     .trigger = trigger->tg_trigger->tgoid,
                     .relation = RelationGetRelid(trigger->tg_relation),
                     .name = pstrdup(trigger->tg_trigger->tgargs[0])};
    *problem = check_tables(watch, trigger->tg_relation);
    if (!*problem)
        *problem = find_columns(watch, RelationGetDescr(trigger->tg_relation));
    if (!*problem)
        watch->table = scores_table_open(&watch->settings);
    MemoryContextSwitchTo(previous);
    if (*problem) {
        MemoryContextDelete(context);
        return NULL;
    }
    MemoryContextSetParent(context, TopMemoryContext);
    dlist_push_head(&watches, &watch->node);
    return watch;
}

Watch *watch_find(const TriggerData *trigger, const char **problem) {
    dlist_mutable_iter iterator;

    dlist_foreach_modify (iterator, &watches) {
        Watch *watch = dlist_container(Watch, node, iterator.cur);
        bool wanted = watch->trigger == trigger->tg_trigger->tgoid &&
                      watch->relation == RelationGetRelid(trigger->tg_relation);

        /* Taking the lock delivers the news of any change. */
        if (wanted && watch->valid)
            LockRelationOid(watch->settings.scores, RowExclusiveLock);
        if (wanted && watch->valid) {
            dlist_move_head(&watches, &watch->node);
            return watch;
        }

        /* A trigger further up the stack may still be using it. */
        if (!watch->valid) {
            dlist_delete(&watch->node);
            MemoryContextSetParent(watch->context, TopTransactionContext);
        }
    }
    return build(trigger, problem);
}

static void forget(const Settings *settings, const char *assignments) {
    Identity caller = identity_assume(settings->owner);

    SPI_execute(psprintf("UPDATE " STORE_SCHEMA ".%s SET %s",
                         quote_identifier(get_rel_name(settings->table)), assignments),
                false, 0);
    identity_restore(caller);
}

/* A dropped table would be dumped as a bare number, which after a restore could mean another. */
PG_FUNCTION_INFO_V1(mdrift_loop_forget_dropped);
Datum mdrift_loop_forget_dropped(PG_FUNCTION_ARGS) {
    ListCell *cell;

    if (!CALLED_AS_EVENT_TRIGGER(fcinfo))
        elog(ERROR, "not called as an event trigger");
    SPI_connect();
    SPI_execute("SELECT FROM pg_catalog.pg_event_trigger_dropped_objects() WHERE NOT is_temporary "
                "AND classid OPERATOR(pg_catalog.=) " CppAsString2(RelationRelationId) " LIMIT 1",
                true, 0);
    foreach (cell, SPI_processed > 0 ? registry_names() : NIL) {
        Settings settings;

        if (!registry_settings(&settings, lfirst(cell)))
            continue;
        if (OidIsValid(settings.source) && !get_rel_name(settings.source))
            forget(&settings, "source = NULL, scores_table = NULL, watched = false");
        else if (OidIsValid(settings.scores) && !get_rel_name(settings.scores))
            forget(&settings, "scores_table = NULL");
    }
    SPI_finish();
    PG_RETURN_VOID();
}
