/*
 * The trigger of a watched table. It fires once a statement, with transition tables, or for each
 * row where PostgreSQL offers nothing else: in partitions and under logical replication.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "replication/logicalworker.h"
#include "utils/catcache.h"
#include "utils/datum.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "pg/loop/identity.h"
#include "pg/loop/watch.h"

/* In fn_extra, which for a trigger lasts one statement. */
typedef struct Firing {
    Deployed *deployed;
    bool warned;
} Firing;

typedef struct Changes {
    const Watch *watch;
    Deployed *deployed;
    Batch scored;
    Batch removed;
} Changes;

static bool same_column(TupleTableSlot *older, TupleTableSlot *newer, AttrNumber number) {
    Form_pg_attribute column = TupleDescAttr(newer->tts_tupleDescriptor, number - 1);
    bool old_is_null;
    bool new_is_null;
    Datum before = slot_getattr(older, number, &old_is_null);
    Datum after = slot_getattr(newer, number, &new_is_null);

    if (old_is_null || new_is_null)
        return old_is_null == new_is_null;
    return datumIsEqual(before, after, column->attbyval, column->attlen) ||
           datum_image_eq(before, after, column->attbyval, column->attlen);
}

static bool same_features(const Watch *watch, TupleTableSlot *older, TupleTableSlot *newer) {
    for (int i = 0; i < watch->feature_count; i++)
        if (!same_column(older, newer, watch->features[i]))
            return false;
    return true;
}

static Datum features_of(const Watch *watch, TupleTableSlot *row, bool *is_null) {
    if (!watch->record)
        return slot_getattr(row, watch->features[0], is_null);

    Datum *values = MD_NEW(Datum, watch->feature_count);
    bool *nulls = MD_NEW(bool, watch->feature_count);

    for (int i = 0; i < watch->feature_count; i++)
        values[i] = slot_getattr(row, watch->features[i], &nulls[i]);
    *is_null = false;
    return HeapTupleGetDatum(heap_form_tuple(watch->record, values, nulls));
}

/* A blank family is no label. */
static bool is_labelled(const Watch *watch, TupleTableSlot *row) {
    bool is_null = true;
    Datum label = watch->label ? slot_getattr(row, watch->label, &is_null) : 0;

    if (is_null || watch->settings.malicious)
        return !is_null;

    Shape shape = shape_of(TupleDescAttr(row->tts_tupleDescriptor, watch->label - 1)->atttypid);

    return shape.form != FORM_TEXT || text_of(label, shape.scalar).length > 0;
}

/* An insert has no old row, and a delete no new one. */
static void add_change(Changes *changes, TupleTableSlot *older, TupleTableSlot *newer) {
    const Watch *watch = changes->watch;
    bool same_id = older && newer && same_column(older, newer, watch->id);
    bool is_null;

    if (older && !same_id && !slot_attisnull(older, watch->id))
        batch_add_id(&changes->removed, slot_getattr(older, watch->id, &is_null));
    if (!newer || slot_attisnull(newer, watch->id) ||
        (same_id && same_features(watch, older, newer)))
        return;

    /* A user's own trigger may already have updated the row that this statement inserted. */
    Entry entry = {.id = slot_getattr(newer, watch->id, &is_null),
                   .labelled = is_labelled(watch, newer),
                   .inserted = !same_id,
                   .newest = older ? DT_NOEND : GetCurrentStatementStartTimestamp() - 1};
    Datum value = features_of(watch, newer, &is_null);
    Features features = deployed_read(changes->deployed, watch->reader, value, is_null);

    batch_add(&changes->scored, changes->deployed, &entry, &features);
}

/* Other triggers read the same transition table, so we take a read pointer of our own. */
static TupleTableSlot *start_reading(Tuplestorestate *rows, Relation relation) {
    if (!rows)
        return NULL;
    tuplestore_select_read_pointer(rows, tuplestore_alloc_read_pointer(rows, EXEC_FLAG_REWIND));
    tuplestore_rescan(rows);
    return MakeSingleTupleTableSlot(RelationGetDescr(relation), &TTSOpsMinimalTuple);
}

static bool read_next(Tuplestorestate *rows, TupleTableSlot *slot) {
    return !rows || tuplestore_gettupleslot(rows, true, true, slot);
}

/* An update's two transition tables list its rows in the same order. */
static void add_statement(Changes *changes, const TriggerData *trigger) {
    TupleTableSlot *older = start_reading(trigger->tg_oldtable, trigger->tg_relation);
    TupleTableSlot *newer = start_reading(trigger->tg_newtable, trigger->tg_relation);
    MemoryContext outer = CurrentMemoryContext;
    MemoryContext per_row = AllocSetContextCreate(outer, "mdrift row", ALLOCSET_DEFAULT_SIZES);

    while ((older || newer) && read_next(trigger->tg_oldtable, older) &&
           read_next(trigger->tg_newtable, newer)) {
        CHECK_FOR_INTERRUPTS();
        MemoryContextSwitchTo(per_row);
        add_change(changes, older, newer);
        MemoryContextSwitchTo(outer);
        MemoryContextReset(per_row);
    }
    if (older)
        ExecDropSingleTupleTableSlot(older);
    if (newer)
        ExecDropSingleTupleTableSlot(newer);
}

static void follow(const Watch *watch, Deployed *deployed, const TriggerData *trigger) {
    TriggerEvent event = trigger->tg_event;
    Changes changes = {watch, deployed, batch_begin(watch->table), batch_begin(watch->table)};

    if (TRIGGER_FIRED_BY_TRUNCATE(event))
        scores_table_tidy(watch->table);
    else if (TRIGGER_FIRED_FOR_STATEMENT(event))
        add_statement(&changes, trigger);
    else if (TRIGGER_FIRED_BY_INSERT(event))
        add_change(&changes, NULL, trigger->tg_trigslot);
    else
        add_change(&changes, trigger->tg_trigslot, trigger->tg_newslot);
    batch_end(&changes.removed, REMOVE_SCORES);
    batch_end(&changes.scored, TRIGGER_FIRED_BY_INSERT(event) ? ADD_SCORES : REPLACE_SCORES);
}

static bool is_subscribed(Oid relation) {
    CatCList *subscriptions = SearchSysCacheList1(SUBSCRIPTIONRELMAP, ObjectIdGetDatum(relation));
    bool any = subscriptions->n_members > 0;

    ReleaseSysCacheList(subscriptions);
    return any;
}

static Firing *firing_of(FmgrInfo *function, const TriggerData *trigger) {
    if (!function->fn_extra) {
        Firing *firing = MemoryContextAllocZero(function->fn_mcxt, sizeof(Firing));

        firing->deployed =
            deployed_create(MemoryContextStrdup(function->fn_mcxt, trigger->tg_trigger->tgargs[0]),
                            function->fn_mcxt);
        function->fn_extra = firing;
    }
    return function->fn_extra;
}

/* A broken watch must not stop the table's writers. Its rows show as unscored in the view. */
static void warn_once(Firing *firing, const TriggerData *trigger, const char *problem) {
    if (firing->warned || TRIGGER_FIRED_BY_TRUNCATE(trigger->tg_event))
        return;
    firing->warned = true;
    ereport(WARNING, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("model \"%s\" cannot score table \"%s\": %s", trigger->tg_trigger->tgargs[0],
                   RelationGetRelationName(trigger->tg_relation), problem),
            errhint("Call mdrift.unwatch, mdrift.set_source if columns have changed, and "
                    "mdrift.watch."));
}

PG_FUNCTION_INFO_V1(mdrift_loop_follow);
Datum mdrift_loop_follow(PG_FUNCTION_ARGS) {
    const TriggerData *trigger = (TriggerData *)fcinfo->context;
    bool replica = SessionReplicationRole == SESSION_REPLICATION_ROLE_REPLICA;
    const char *problem = NULL;

    if (!CALLED_AS_TRIGGER(fcinfo) || !TRIGGER_FIRED_AFTER(trigger->tg_event) ||
        trigger->tg_trigger->tgnargs != 1)
        ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
                errmsg("this function is for the triggers that mdrift.watch creates"));

    /* Outside a subscription, that role is how a restore asks for no triggers. */
    if (replica && !IsLogicalWorker())
        return PointerGetDatum(NULL);

    Firing *firing = firing_of(fcinfo->flinfo, trigger);
    const Watch *watch = watch_find(trigger, &problem);

    if (!watch)
        warn_once(firing, trigger, problem);

    /* A publisher that sends the scores too would collide with ours. */
    else if (!replica || !is_subscribed(watch->settings.scores)) {
        Identity caller = identity_assume(watch->owner);

        SPI_connect();
        follow(watch, firing->deployed, trigger);
        SPI_finish();
        identity_restore(caller);
    }
    return PointerGetDatum(NULL);
}
