#include "postgres.h"

#include "catalog/partition.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "pg/loop/identity.h"
#include "pg/loop/watch.h"
#include "pg/version.h"

static dlist_head watches = DLIST_STATIC_INIT(watches);

/*
 * Anyone can attach our trigger to a table, or edit the settings of a model of their own. So the
 * model must name the table that fired, and that table's owner must have agreed to the rest.
 */
static const char *check_tables(Watch *watch, Relation relation) {
    const Settings *settings = &watch->settings;

    if (!version_matches())
        return "the extension must be updated with ALTER EXTENSION mdrift UPDATE";
    if (!registry_settings(&watch->settings, watch->name))
        return "the model does not exist";
    if (!settings->watched ||
        (settings->source != watch->relation &&
         !(relation->rd_rel->relispartition &&
           list_member_oid(get_partition_ancestors(watch->relation), settings->source))))
        return "the model does not watch this table";
    LockRelationOid(settings->scores, RowExclusiveLock);
    watch->owner = owner_of(settings->scores);
    return scores_table_objection(watch->name, settings);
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
