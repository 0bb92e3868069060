#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/tableam.h"
#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "pg/call.h"
#include "pg/loop/identity.h"
#include "pg/loop/registry.h"
#include "pg/version.h"

/* The columns of the three types, counted from 1. The first of each is its key. */
enum {
    SETTINGS_SOURCE = 2,
    SETTINGS_ID,
    SETTINGS_FEATURES,
    SETTINGS_COLUMNS,
    SETTINGS_MALICIOUS,
    SETTINGS_FAMILY,
    SETTINGS_SCORES = 10,
    SETTINGS_WATCHED,
    VERSIONS_MODEL = 9,
    DEPLOYMENTS_VERSION = 2
};

static const struct {
    const char *suffix;
    const char *type;
    int columns;
} parts[PART_COUNT] = {
    [PART_SETTINGS] = {"$settings", "registry_settings", SETTINGS_WATCHED},
    [PART_VERSIONS] = {"$versions", "registry_version", VERSIONS_MODEL},
    [PART_DEPLOYMENTS] = {"$deployments", "registry_deployment", 5},
};

static const char *const right_names[] = {"", "score", "read", "manage", "own"};

Oid registry_type(Part part) {
    return GetSysCacheOid2(TYPENAMENSP, Anum_pg_type_oid, CStringGetDatum(parts[part].type),
                           ObjectIdGetDatum(get_namespace_oid("mdrift", false)));
}

Oid registry_relation(const char *name, Part part) {
    char *table = psprintf("%s%s", name, parts[part].suffix);

    return strlen(table) < NAMEDATALEN
               ? get_relname_relid(table, get_namespace_oid(STORE_SCHEMA, false))
               : InvalidOid;
}

/*
 * NULL unless the model exists. Anyone can create tables in the store, so the layout is checked,
 * and that the table belongs to whoever owns the versions.
 */
static Relation part_try_open(const char *name, Part part) {
    Oid id = registry_relation(name, part);

    if (!OidIsValid(id) || get_rel_relkind(id) != RELKIND_RELATION)
        return NULL;

    Relation relation = try_table_open(id, AccessShareLock);

    /* It was dropped while we waited, and the name may have been taken again. */
    if (!relation)
        return part_try_open(name, part);
    if (relation->rd_rel->reloftype == registry_type(part) &&
        RelationGetNumberOfAttributes(relation) == parts[part].columns &&
        relation->rd_rel->relowner == owner_of(registry_relation(name, PART_VERSIONS)))
        return relation;
    table_close(relation, AccessShareLock);
    return NULL;
}

static _Noreturn void refuse_unknown(const char *name) {
    if (strncmp(name, "\\x", 2) == 0)
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
                errmsg("a model value was taken for the name of a model"),
                errhint("Cast it to mdrift.model."));
    ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT), errmsg("model \"%s\" does not exist", name),
            errhint("The view mdrift.models lists the models that you may use."));
    pg_unreachable();
}

static Relation part_open(const char *name, Part part) {
    Relation relation = part_try_open(name, part);

    if (!relation)
        refuse_unknown(name);
    return relation;
}

static bool may(Relation relation, AttrNumber column, AclMode mode) {
    Oid id = RelationGetRelid(relation);

    return pg_class_aclcheck(id, GetUserId(), mode) == ACLCHECK_OK ||
           pg_attribute_aclcheck(id, column, GetUserId(), mode) == ACLCHECK_OK;
}

/* A right is a privilege on the table that it protects, so DROP ROLE and pg_dump know of it. */
static bool has_right(const char *name, Right right) {
    Relation relation = part_try_open(name, right == RIGHT_READ ? PART_VERSIONS : PART_DEPLOYMENTS);

    if (!relation)
        return false;

    bool granted = right == RIGHT_OWN ? has_privs_of_role(GetUserId(), relation->rd_rel->relowner)
                   : right == RIGHT_MANAGE ? may(relation, DEPLOYMENTS_VERSION, ACL_INSERT)
                   : right == RIGHT_READ   ? may(relation, VERSIONS_MODEL, ACL_SELECT)
                                           : may(relation, DEPLOYMENTS_VERSION, ACL_SELECT);

    table_close(relation, AccessShareLock);
    return granted;
}

void registry_require(const char *name, Right right) {
    version_require();
    if (right == RIGHT_NONE || has_right(name, right))
        return;
    table_close(part_open(name, PART_DEPLOYMENTS), AccessShareLock);
    if (right == RIGHT_OWN)
        ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                errmsg("must be owner of model \"%s\"", name));
    ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
            errmsg("permission denied for model \"%s\"", name),
            errhint("Its owner can grant the privilege \"%s\" with mdrift.grant_model.",
                    right_names[right]));
}

/* A column of the row with this key, or with the highest. False if there is none, or it is NULL. */
static bool fetch(Datum *out, const char *name, Part part, const int32 *key, AttrNumber column) {
    Relation relation = part_open(name, part);

    list_free(RelationGetIndexList(relation));
    if (!OidIsValid(relation->rd_pkindex))
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("table \"%s\" has no primary key", RelationGetRelationName(relation)),
                errhint("If it is being restored, wait for the restore to end."));

    Relation index = index_open(relation->rd_pkindex, AccessShareLock);
    Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(relation), column - 1);
    ScanKeyData scan_key;
    bool is_null = true;

    ScanKeyInit(&scan_key, 1, BTEqualStrategyNumber, F_INT4EQ, Int32GetDatum(key ? *key : 0));

    SysScanDesc scan =
        systable_beginscan_ordered(relation, index, GetActiveSnapshot(), key != NULL, &scan_key);
    HeapTuple tuple = systable_getnext_ordered(scan, BackwardScanDirection);

    if (tuple)
        *out = heap_getattr(tuple, column, RelationGetDescr(relation), &is_null);
    if (!is_null)
        *out = datumCopy(*out, attribute->attbyval, attribute->attlen);
    systable_endscan_ordered(scan);
    index_close(index, NoLock);
    table_close(relation, NoLock);
    return !is_null;
}

Version registry_version(const char *name, const int32 *number, Right right) {
    Datum deployed = 0;

    registry_require(name, right);
    if (!number && !fetch(&deployed, name, PART_DEPLOYMENTS, NULL, DEPLOYMENTS_VERSION))
        refuse_unknown(name);

    Version version = {.number = number ? *number : DatumGetInt32(deployed)};

    if (!fetch(&version.value, name, PART_VERSIONS, &version.number, VERSIONS_MODEL))
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
                errmsg("model \"%s\" has no version %d", name, version.number),
                errhint("The view mdrift.model_versions lists those that it has."));
    version.digest = stored_digest(&model_kind, version.value);
    return version;
}

static char *string_in(const TupleTableSlot *slot, int column) {
    return slot->tts_isnull[column - 1] ? NULL : TextDatumGetCString(slot->tts_values[column - 1]);
}

static Datum scalar_in(const TupleTableSlot *slot, int column) {
    return slot->tts_isnull[column - 1] ? 0 : slot->tts_values[column - 1];
}

static List *strings_in(const TupleTableSlot *slot, int column) {
    List *strings = NIL;
    Datum element;
    bool is_null;

    if (slot->tts_isnull[column - 1])
        return NIL;

    ArrayIterator iterator =
        array_create_iterator(DatumGetArrayTypeP(slot->tts_values[column - 1]), 0, NULL);

    while (array_iterate(iterator, &element, &is_null))
        if (!is_null)
            strings = lappend(strings, TextDatumGetCString(element));
    return strings;
}

bool registry_settings(Settings *out, const char *name) {
    Relation relation = part_try_open(name, PART_SETTINGS);

    if (!relation)
        return false;

    Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
    TableScanDesc scan = table_beginscan(relation, snapshot, 0, NULL);
    TupleTableSlot *slot = table_slot_create(relation, NULL);
    bool found = table_scan_getnextslot(scan, ForwardScanDirection, slot);

    if (found) {
        slot_getallattrs(slot);
        *out = (Settings){.table = RelationGetRelid(relation),
                          .owner = relation->rd_rel->relowner,
                          .source = DatumGetObjectId(scalar_in(slot, SETTINGS_SOURCE)),
                          .id = string_in(slot, SETTINGS_ID),
                          .features = string_in(slot, SETTINGS_FEATURES),
                          .columns = strings_in(slot, SETTINGS_COLUMNS),
                          .malicious = string_in(slot, SETTINGS_MALICIOUS),
                          .family = string_in(slot, SETTINGS_FAMILY),
                          .scores = DatumGetObjectId(scalar_in(slot, SETTINGS_SCORES)),
                          .watched = DatumGetBool(scalar_in(slot, SETTINGS_WATCHED))};
    }
    ExecDropSingleTupleTableSlot(slot);
    table_endscan(scan);
    UnregisterSnapshot(snapshot);
    table_close(relation, AccessShareLock);
    return found;
}

List *registry_names(void) {
    const char *suffix = parts[PART_SETTINGS].suffix;
    Relation classes = table_open(RelationRelationId, AccessShareLock);
    List *names = NIL;
    ScanKeyData key;

    ScanKeyInit(&key, Anum_pg_class_relnamespace, BTEqualStrategyNumber, F_OIDEQ,
                ObjectIdGetDatum(get_namespace_oid(STORE_SCHEMA, true)));

    SysScanDesc scan = systable_beginscan(classes, ClassNameNspIndexId, true, NULL, 1, &key);

    for (HeapTuple tuple; (tuple = systable_getnext(scan));) {
        const char *table = NameStr(((Form_pg_class)GETSTRUCT(tuple))->relname);
        const char *last = strrchr(table, suffix[0]);

        if (last && strcmp(last, suffix) == 0)
            names = lappend(names, pnstrdup(table, last - table));
    }
    systable_endscan(scan);
    table_close(classes, AccessShareLock);
    return names;
}

/* Emit (name, owner, row) for each row of the part, with any model left out. */
static void emit_part(FunctionCallInfo fcinfo, const char *name, Part part) {
    Relation relation = part_try_open(name, part);

    if (!relation)
        return;

    TupleDesc descriptor = TypeGetTupleDesc(registry_type(part), NIL);
    TableScanDesc scan = table_beginscan(relation, GetActiveSnapshot(), 0, NULL);
    TupleTableSlot *slot = table_slot_create(relation, NULL);

    while (table_scan_getnextslot(scan, ForwardScanDirection, slot)) {
        Columns columns = {0};

        slot_getallattrs(slot);
        if (part == PART_VERSIONS)
            slot->tts_isnull[VERSIONS_MODEL - 1] = true;
        column_add(&columns, CStringGetTextDatum(name), true);
        column_add(&columns, ObjectIdGetDatum(relation->rd_rel->relowner), true);
        column_add(
            &columns,
            HeapTupleGetDatum(heap_form_tuple(descriptor, slot->tts_values, slot->tts_isnull)),
            true);
        call_emit_row(fcinfo, &columns);
    }
    ExecDropSingleTupleTableSlot(slot);
    table_endscan(scan);
    table_close(relation, AccessShareLock);
}

static Part part_of_type(Oid type) {
    for (Part part = 0; part < PART_COUNT; part++)
        if (type == registry_type(part))
            return part;
    md_raise(FAULT_OPTION, NULL, "the registry has no table of that type");
}

/* registry_rows(NULL::type [, name, privilege]) */
PG_FUNCTION_INFO_V1(mdrift_registry_rows);
Datum mdrift_registry_rows(PG_FUNCTION_ARGS) {
    Part part = part_of_type(get_fn_expr_argtype(fcinfo->flinfo, 0));
    Right right = RIGHT_OWN;
    ListCell *cell;

    version_require();
    InitMaterializedSRF(fcinfo, 0);
    if (PG_NARGS() == 1) {
        foreach (cell, registry_names())
            if (has_right(lfirst(cell), RIGHT_SCORE))
                emit_part(fcinfo, lfirst(cell), part);
        return (Datum)0;
    }
    if (PG_ARGISNULL(1) || PG_ARGISNULL(2))
        ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
                errmsg("the name of the model is NULL"));

    char *name = text_to_cstring(PG_GETARG_TEXT_PP(1));
    char *privilege = text_to_cstring(PG_GETARG_TEXT_PP(2));

    while (right > RIGHT_SCORE && strcmp(privilege, right_names[right]) != 0)
        right--;
    registry_require(name, right);
    emit_part(fcinfo, name, part);
    return (Datum)0;
}

PG_FUNCTION_INFO_V1(mdrift_get_model);
Datum mdrift_get_model(PG_FUNCTION_ARGS) {
    int32 number = PG_NARGS() > 1 ? PG_GETARG_INT32(1) : 0;

    return datumCopy(call_version(fcinfo, PG_NARGS() > 1 ? &number : NULL, RIGHT_READ)->value,
                     false, -1);
}

PG_FUNCTION_INFO_V1(mdrift_registry_deployed);
Datum mdrift_registry_deployed(PG_FUNCTION_ARGS) {
    PG_RETURN_INT32(call_version(fcinfo, NULL, RIGHT_SCORE)->number);
}
