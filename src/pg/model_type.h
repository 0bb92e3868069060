/* The SQL type mdrift.model, and each backend's cache of decoded ones. */
#ifndef MDRIFT_PG_MODEL_TYPE_H
#define MDRIFT_PG_MODEL_TYPE_H

#include "core/scorer.h"
#include "pg/stored.h"

extern const StoredKind model_kind;

/*
 * A scorer of the model, which is decoded unless the cache has it. It stays valid until two other
 * models have been asked for, so never keep it across calls or across SQL that might score.
 */
Scorer *model_cache_get(const Digest *digest, Datum value);

/* NULL if the cache does not have it. */
Scorer *model_cache_find(const Digest *digest);

#endif
