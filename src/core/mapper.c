/* Between features by key and values by column. */
#include <math.h>

#include "core/arrays.h"
#include "core/vocabulary.h"

/* Up to this, a table by position is not much larger than the hash table that it stands in for. */
#define DIRECT_POSITIONS_PER_COLUMN 16

/* A cached model does not hold on to the room for a longer row. */
#define MOST_KEPT_UNSEEN 262144

static size_t bitmap_words(const Vocabulary *vocabulary) {
    return ((size_t)vocabulary->count + 63) / 64;
}

Mapper mapper_make(const Vocabulary *vocabulary) {
    uint32_t direct_count = vocabulary->width / DIRECT_POSITIONS_PER_COLUMN <= vocabulary->count
                                ? vocabulary->width
                                : 0;
    Mapper mapper = {vocabulary,
                     direct_count,
                     MD_NEW(uint32_t, direct_count),
                     MD_NEW(uint64_t, bitmap_words(vocabulary)),
                     MD_NEW(float, vocabulary->count),
                     md_arena()};

    for (uint32_t column = 0; direct_count > 0 && column < vocabulary->count; column++)
        if (key_kind(vocabulary->key[column]) == KEY_NUMBER)
            mapper.direct[key_identity(vocabulary->key[column])] = column + 1;
    return mapper;
}

static inline uint32_t column_of(const Mapper *mapper, uint64_t key) {
    if (key_kind(key) == KEY_NUMBER && key_identity(key) < mapper->direct_count)
        return mapper->direct[key_identity(key)] - 1;
    return keymap_find(&mapper->vocabulary->index, key);
}

/* Columns that come in order go straight into the row. The others wait in the mapper's bitmap. */
typedef struct Placing {
    Mapper mapper;
    SparseRow known;
    uint32_t next;
    bool waiting;
} Placing;

/* Returns whether the key has a column. Of repeats, the first counts. */
static inline bool place(Placing *placing, uint64_t key, float value) {
    Mapper *mapper = &placing->mapper;
    uint32_t column = column_of(mapper, key);
    uint64_t bit = (uint64_t)1 << (column % 64);

    if (column == MD_NONE)
        return false;
    if (column >= placing->next) {
        placing->known.column[placing->known.count] = column;
        placing->known.value[placing->known.count++] = value;
        placing->next = column + 1;
    } else if (!(mapper->present[column / 64] & bit)) {
        mapper->value[column] = value;
        mapper->present[column / 64] |= bit;
        placing->waiting = true;
    }
    return true;
}

/* Returns the row's new count. */
static uint32_t merge_waiting(SparseRow known, Mapper mapper) {
    size_t words = bitmap_words(mapper.vocabulary);

    for (uint32_t i = 0; i < known.count; i++) {
        mapper.value[known.column[i]] = known.value[i];
        mapper.present[known.column[i] / 64] |= (uint64_t)1 << (known.column[i] % 64);
    }
    known.count = 0;
    for (size_t word = 0; word < words; word++) {
        for (uint64_t bits = mapper.present[word]; bits; bits &= bits - 1) {
            uint32_t column = (uint32_t)word * 64 + (uint32_t)__builtin_ctzll(bits);

            known.column[known.count] = column;
            known.value[known.count++] = mapper.value[column];
        }
        mapper.present[word] = 0;
    }
    return known.count;
}

/* Summed in the order of the keys, so that neither order nor repeats change a bit of it. */
static float unseen_total(const RawRow *row, Ranked *unseen, uint32_t count) {
    float total = 0;

    sort_ranked(unseen, count);
    for (uint32_t i = 0; i < count; i++)
        if (i == 0 || unseen[i].major != unseen[i - 1].major)
            total += unseen_weight(row->value[unseen[i].index]);
    return total;
}

static Ranked *room_for_unseen(Mapper *mapper, size_t count) {
    if (count > MOST_KEPT_UNSEEN)
        return MD_NEW(Ranked, count);
    if (count > mapper->unseen_capacity) {
        void *previous = md_arena_enter(mapper->arena);

        ARRAY_RESERVE(mapper->unseen, mapper->unseen_capacity, count);
        md_arena_enter(previous);
    }
    return mapper->unseen;
}

void mapper_apply(Sample *out, Mapper *mapper, const RawRow *row) {
    const Vocabulary *vocabulary = mapper->vocabulary;
    uint32_t unseen_count = 0;
    Placing placing = {.mapper = *mapper, .known = {0, out->known.column, out->known.value}};
    const RawRow raw = *row; /* no store can alias a copy */

    /* What can raise comes before the bitmap is used or after it is clear again. */
    raw_row_require_shape(row, vocabulary->named, vocabulary->width, "the model's");
    Ranked *unseen = room_for_unseen(mapper, raw.count);

    for (uint32_t i = 0; i < raw.count; i++) {
        uint64_t key = raw.key[i];

        if (key_kind(key) == KEY_MISSING)
            place(&placing, key_make(key_identity(key), KEY_NUMBER), NAN);
        if (!place(&placing, key, raw.value[i]) && !reduction_ignores(&vocabulary->reduction, key))
            unseen[unseen_count++] = (Ranked){.major = key, .index = i};
    }
    out->known.count =
        placing.waiting ? merge_waiting(placing.known, *mapper) : placing.known.count;
    out->unseen = unseen_count > 0 ? unseen_total(row, unseen, unseen_count) : 0;
    if (unseen != mapper->unseen)
        md_free(unseen);
}

void raw_row_of_columns(RawRow *out, const Vocabulary *vocabulary, const SparseRow *known) {
    raw_row_reserve(out, (size_t)known->count + 1);
    out->named = vocabulary->named;
    out->width = vocabulary->width;
    out->count = 0;
    for (uint32_t i = 0; i < known->count; i++) {
        uint32_t column = known->column[i];
        uint64_t key = vocabulary->key[column];
        float value = known->value ? known->value[i] : 1;

        if (!isfinite(value)) {
            key = key_make(key_identity(key), KEY_MISSING);
            value = 1;
            if (keymap_find(&vocabulary->index, key) != MD_NONE)
                continue; /* that column is in the row too */
        }
        if (vocabulary->named)
            out->name[out->count] = (FeatureName){span_at(&vocabulary->name, column),
                                                  span_at(&vocabulary->category, column)};
        out->key[out->count] = key;
        out->value[out->count] = value;
        out->count += value != 0;
    }
}
