#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_extension.h"
#include "commands/extension.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "pg/version.h"

static bool known_to_match;

/* No cache holds pg_extension, but an update that matters changes a function or a type. */
static void doubt(Datum argument, int cache, uint32 hash) {
    known_to_match = false;
}

static const char *installed_version(void) {
    Relation extensions = table_open(ExtensionRelationId, AccessShareLock);
    const char *version = MDRIFT_VERSION;
    ScanKeyData key;
    bool is_null;

    ScanKeyInit(&key, Anum_pg_extension_extname, BTEqualStrategyNumber, F_NAMEEQ,
                CStringGetDatum("mdrift"));

    SysScanDesc scan = systable_beginscan(extensions, ExtensionNameIndexId, true, NULL, 1, &key);
    HeapTuple tuple = systable_getnext(scan);

    if (tuple)
        version = TextDatumGetCString(heap_getattr(tuple, Anum_pg_extension_extversion,
                                                   RelationGetDescr(extensions), &is_null));
    systable_endscan(scan);
    table_close(extensions, AccessShareLock);
    return version;
}

bool version_matches(void) {
    static const char ours[] = MDRIFT_VERSION;
    static bool listening;

    if (known_to_match || creating_extension)
        return true;
    if (!listening) {
        CacheRegisterSyscacheCallback(PROCOID, doubt, 0);
        CacheRegisterSyscacheCallback(TYPEOID, doubt, 0);
        listening = true;
    }
    known_to_match = strncmp(installed_version(), ours, strrchr(ours, '.') - ours + 1) == 0;
    return known_to_match;
}

void version_require(void) {
    if (!version_matches())
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("the mdrift library has version %s, but the extension has version %s",
                       MDRIFT_VERSION, installed_version()),
                errhint("Run ALTER EXTENSION mdrift UPDATE. If that is done, reconnect, or restart "
                        "a server that preloads the library."));
}
