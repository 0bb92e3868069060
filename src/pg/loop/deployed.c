#include "postgres.h"

#include "utils/memutils.h"

#include "core/arrays.h"
#include "pg/loop/deployed.h"

Deployed *deployed_create(const char *name, size_t most_vectors, MemoryContext context) {
    Deployed *deployed = MemoryContextAlloc(context, sizeof(Deployed));

    *deployed = (Deployed){.context = context, .name = name, .most_vectors = most_vectors};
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
    if (!deployed->memory) {
        MemoryContext previous = MemoryContextSwitchTo(deployed->context);

        /* A transaction's snapshot can be older than the model. */
        deployed->failure = attempt(find_version, deployed, is_missing_model);
        deployed->memory =
            AllocSetContextCreate(deployed->context, "mdrift scores", ALLOCSET_DEFAULT_SIZES);
        MemoryContextSwitchTo(previous);
    }
    if (deployed->failure)
        return (Features){.problem = deployed->failure};
    return features_read(reader, value, is_null, deployed_model(deployed));
}

const Model *deployed_model(Deployed *deployed) {
    return scorer_of(deployed)->model;
}

const Columns *deployed_scores(Deployed *deployed, const Features *features) {
    if (deployed->vector_index.count == deployed->most_vectors) {
        MemoryContextReset(deployed->memory);
        deployed->vector_index = (KeyMap){0};
        deployed->vectors = NULL;
        deployed->vector_capacity = 0;
    }

    Scorer *scorer = scorer_of(deployed);
    MemoryContext previous = MemoryContextSwitchTo(deployed->memory);
    size_t known = deployed->vector_index.count;
    uint32 vector = keymap_intern(&deployed->vector_index, features->fingerprint);

    if (vector == known) {
        ARRAY_RESERVE(deployed->vectors, deployed->vector_capacity, known + 1);
        scorer_load(scorer, features->row);
        columns_add_scores(&deployed->vectors[vector], scorer);
    }
    MemoryContextSwitchTo(previous);
    return &deployed->vectors[vector];
}
