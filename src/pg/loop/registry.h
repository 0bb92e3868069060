/*
 * Reading named models. Each is three ordinary tables in the schema mdrift_store, which its owner
 * owns; sql/extension/40_registry.sql creates them, and registry_write.c changes them.
 *
 * They are read here without the executor, so that a role may score with a model that it cannot
 * select, and so that no policy, rule or index expression of the owner's runs as the reader.
 */
#ifndef MDRIFT_PG_LOOP_REGISTRY_H
#define MDRIFT_PG_LOOP_REGISTRY_H

#include "nodes/pg_list.h"
#include "utils/snapshot.h"

#include "pg/model_type.h"

#define STORE_SCHEMA "mdrift_store"

/* RIGHT_NONE is for callers that have made a check of their own. */
typedef enum Right { RIGHT_NONE, RIGHT_SCORE, RIGHT_READ, RIGHT_MANAGE, RIGHT_OWN } Right;

typedef enum Part { PART_SETTINGS, PART_VERSIONS, PART_DEPLOYMENTS, PART_COUNT } Part;

/* The row type of a part, and a model's table of that name (or InvalidOid). */
Oid registry_type(Part part);
Oid registry_relation(const char *name, Part part);

/* Raise unless the model exists and the current user has the right. */
void registry_require(const char *name, Right right);

typedef struct Version {
    int32 number;
    Datum value; /* usually a TOAST pointer, good for as long as the snapshot */
    Digest digest;
} Version;

/* A version as the active snapshot sees it: the deployed one if `number` is NULL. */
Version registry_version(const char *name, const int32 *number, Right right);

/* A model's source and watch. What it lacks is NULL, NIL or InvalidOid. */
typedef struct Settings {
    Oid table; /* that holds them */
    Oid owner;
    Oid source;
    char *id;
    char *features;
    List *columns;
    char *malicious;
    char *family;
    Oid scores;
    bool watched;
} Settings;

/* The latest committed settings, without a check of rights. False if there is no such model. */
bool registry_settings(Settings *out, const char *name);

/* The names of all models. */
List *registry_names(void);

#endif
