#include "postgres.h"

#include "common/pg_prng.h"

#include "core/arrays.h"
#include "pg/recall.h"

/* The table grows with use, so that a connection that scores a few rows pays for no more. */
#define FEWEST_SLOTS 64
#define GROWTH 4

int recalled_vectors;

typedef struct Results {
    uint64 key;
    bool has_prediction, has_drift, has_pseudo_loss, has_credibility;
    float pseudo_loss;
    Prediction prediction;
    Drift drift;
    Credibility credibility;
} Results;

/* A vector has one slot, and takes it from any other. */
typedef struct Recall {
    uint64 secret;
    size_t most; /* the setting that the table was made under */
    size_t slot_count;
    size_t stored;
    Results *slots;
    Results *present;
} Recall;

/* With a known hash, malware could be made to collide with a benign row and take its verdict. */
static uint64 key_of(const Sample *sample, uint64 secret) {
    SparseRow row = sample->known;
    uint64 sum = mix64(secret ^ ((uint64)MD_NONE << 32 | rank_of_float(sample->unseen)));

    for (uint32 i = 0; i < row.count; i++) {
        uint32 bits;

        memcpy(&bits, &row.value[i], sizeof(bits));
        sum += mix64(secret ^ ((uint64)row.column[i] << 32 | bits));
    }
    return sum;
}

static Results *slot_of(Results *slots, size_t count, uint64 key) {
    return &slots[(key >> 32) * count >> 32];
}

/* To this many slots, keeping the results that are in so many of the old ones. */
static void resize(Recall *recall, size_t count, size_t kept, MemoryContext context) {
    Results *slots = MemoryContextAllocZero(context, count * sizeof(Results));

    for (size_t i = 0; i < kept; i++)
        if (recall->slots[i].key)
            *slot_of(slots, count, recall->slots[i].key) = recall->slots[i];
    if (recall->slots)
        pfree(recall->slots);
    recall->slots = slots;
    recall->slot_count = count;
}

static Recall *recall_of(Scorer *scorer) {
    Recall *recall = scorer->recall;
    size_t most = recalled_vectors;

    if (!recall) {
        recall = scorer->recall = MemoryContextAllocZero(scorer->arena, sizeof(Recall));
        recall->secret = pg_prng_uint64(&pg_global_prng_state);
    }
    if (recall->most != most) {
        resize(recall, Min(FEWEST_SLOTS, most), 0, scorer->arena);
        recall->most = most;
        recall->stored = 0;
    } else if (recall->stored >= recall->slot_count / GROWTH && recall->slot_count < most)
        resize(recall, Min(GROWTH * recall->slot_count, most), recall->slot_count, scorer->arena);
    return recall;
}

static Results *results_of(Scorer *scorer) {
    if (scorer->have & HAVE_RECALL)
        return scorer->recall->present;

    Recall *recall = recall_of(scorer);
    uint64 key = key_of(&scorer->sample, recall->secret);
    Results *results = slot_of(recall->slots, recall->slot_count, key);

    if (results->key != key) {
        *results = (Results){.key = key};
        recall->stored++;
    }
    scorer->have |= HAVE_RECALL;
    return recall->present = results;
}

#define DEFINE_RECALL(Type, name, compute)                                                         \
    Type recall_##name(Scorer *scorer) {                                                           \
        Results *results = results_of(scorer);                                                     \
                                                                                                   \
        if (!results->has_##name)                                                                  \
            results->name = compute(scorer);                                                       \
        results->has_##name = true;                                                                \
        return results->name;                                                                      \
    }

DEFINE_RECALL(Prediction, prediction, scorer_predict)
DEFINE_RECALL(Drift, drift, scorer_drift)
DEFINE_RECALL(float, pseudo_loss, scorer_pseudo_loss)
DEFINE_RECALL(Credibility, credibility, scorer_credibility)
