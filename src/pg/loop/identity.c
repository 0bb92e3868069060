#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "utils/guc.h"
#include "utils/syscache.h"

#include "pg/loop/identity.h"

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

Oid owner_of(Oid relation) {
    HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relation));

    if (!HeapTupleIsValid(tuple))
        return InvalidOid;

    Oid owner = ((Form_pg_class)GETSTRUCT(tuple))->relowner;

    ReleaseSysCache(tuple);
    return owner;
}
