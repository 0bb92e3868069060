#include "postgres.h"

#include "pg/loop/deployed.h"

Deployed *deployed_create(const char *name, MemoryContext context) {
    Deployed *deployed = MemoryContextAlloc(context, sizeof(Deployed));

    *deployed = (Deployed){.context = context, .name = name};
    return deployed;
}

static Scorer *scorer_of(Deployed *deployed) {
    return model_cache_get(&deployed->version.digest, deployed->version.value);
}

static void find_version(void *argument) {
    Deployed *deployed = argument;

    deployed->version = registry_version(deployed->name, NULL, RIGHT_NONE);
}

static bool is_missing_model(int sqlstate) {
    return sqlstate == ERRCODE_UNDEFINED_OBJECT;
}

Features deployed_read(Deployed *deployed, Reader *reader, Datum value, bool is_null) {
    if (deployed->version.number == 0 && !deployed->failure) {
        MemoryContext previous = MemoryContextSwitchTo(deployed->context);

        /* A transaction's snapshot can be older than the model. */
        deployed->failure = attempt(find_version, deployed, is_missing_model);
        MemoryContextSwitchTo(previous);
    }
    if (deployed->failure)
        return (Features){.problem = deployed->failure};
    return features_read(reader, value, is_null, deployed_model(deployed));
}

const Model *deployed_model(Deployed *deployed) {
    return scorer_of(deployed)->model;
}

void deployed_add_scores(Columns *columns, Deployed *deployed, const Features *features) {
    Scorer *scorer = scorer_of(deployed);

    scorer_load(scorer, features->row);
    columns_add_scores(columns, scorer);
}
