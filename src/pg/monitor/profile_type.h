/* The SQL type mdrift.profile. */
#ifndef MDRIFT_PG_MONITOR_PROFILE_TYPE_H
#define MDRIFT_PG_MONITOR_PROFILE_TYPE_H

#include "core/monitor/profile.h"
#include "pg/stored.h"

extern const StoredKind profile_kind;

#endif
