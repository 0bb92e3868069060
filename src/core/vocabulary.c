#include "core/vocabulary.h"

#include <math.h>

#include "core/arrays.h"

#define LOG_OF_2 0.693147181f

/* Far beyond any training value, yet small enough that no later sum overflows. */
#define SCALED_LIMIT 50.0f

/* Up to this, a table by position is not much larger than the hash table that it stands in for. */
#define DIRECT_POSITIONS_PER_COLUMN 16

/*
 * Not log1pf, whose last bit varies among C libraries: trees split exactly at training values, so a
 * model would score differently on another machine. This form also vectorises.
 */
static inline float compress(float value) {
    const uint32_t root_of_half = 0x3f3504f3;
    float size = fabsf(value);
    float mantissa = 1 + size;
    uint32_t bits;

    /* 1 + size is 2^exponent times a mantissa between the roots of 1/2 and 2. */
    memcpy(&bits, &mantissa, sizeof(bits));

    uint32_t exponent = (bits - root_of_half) >> 23;

    bits -= exponent << 23;
    memcpy(&mantissa, &bits, sizeof(bits));

    float excess = exponent == 0 ? size : mantissa - 1;
    float s = excess / (2 + excess);
    float q = s * s;
    float series = 2 + q * (2.0f / 3 + q * (2.0f / 5 + q * (2.0f / 7 + q * (2.0f / 9))));

    /* The last term keeps NaN, a missing value. */
    return copysignf((float)(int32_t)exponent * LOG_OF_2 + s * series + size * 0, value);
}

float compress_value(float value) {
    return compress(value);
}

static float scale_as_token(float value) {
    return value == 1 ? 1 : compress_value(value) / LOG_OF_2;
}

float unseen_weight(float value) {
    float scaled = fminf(fabsf(scale_as_token(value)), SCALED_LIMIT);

    return fmaxf(1, scaled * scaled);
}

bool vocabulary_index(Vocabulary *vocabulary) {
    keymap_reserve(&vocabulary->index, vocabulary->count);
    for (uint32_t column = 0; column < vocabulary->count; column++)
        keymap_intern(&vocabulary->index, vocabulary->key[column]);
    return vocabulary->index.count == vocabulary->count;
}

uint32_t *vocabulary_columns_in(const Vocabulary *vocabulary, const Vocabulary *other) {
    uint32_t *columns = MD_NEW(uint32_t, vocabulary->count);

    for (uint32_t column = 0; column < vocabulary->count; column++)
        columns[column] = keymap_find(&other->index, vocabulary->key[column]);
    return columns;
}

void vocabulary_codec(Codec *codec, Vocabulary *vocabulary) {
    codec_flag(codec, &vocabulary->named);
    codec_count(codec, &vocabulary->width, vocabulary->named ? 0 : INT32_MAX, "width");
    codec_count(codec, &vocabulary->count, (uint32_t)option_find("max_features")->most, "columns");
    codec_count(codec, &vocabulary->centred, vocabulary->count, "columns");
    CODEC_ARRAY(codec, vocabulary->key, vocabulary->count);
    codec_floats(codec, &vocabulary->centre, vocabulary->centred, "scaling");
    codec_floats(codec, &vocabulary->scale, vocabulary->count, "scaling");
    string_list_codec(codec, &vocabulary->name);
    string_list_codec(codec, &vocabulary->category);
    reduction_codec(codec, &vocabulary->reduction, vocabulary->count);
    branches_codec(codec, &vocabulary->branches, vocabulary->count);

    uint32_t names = vocabulary->named ? vocabulary->count : 0;

    codec_require(codec, vocabulary->count > 0, "columns");
    codec_require(codec, vocabulary->name.count == names && vocabulary->category.count == names,
                  "feature names");
    for (uint32_t column = 0; !vocabulary->named && column < vocabulary->count; column++)
        codec_require(codec, key_identity(vocabulary->key[column]) < vocabulary->width, "position");
    if (codec->reading)
        codec_require(codec, vocabulary_index(vocabulary), "feature keys");
}

static size_t bitmap_words(const Vocabulary *vocabulary) {
    return ((size_t)vocabulary->count + 63) / 64;
}

Mapper mapper_make(const Vocabulary *vocabulary) {
    uint32_t direct_count = vocabulary->width / DIRECT_POSITIONS_PER_COLUMN <= vocabulary->count
                                ? vocabulary->width
                                : 0;
    Mapper mapper = {vocabulary, direct_count, MD_NEW(uint32_t, direct_count),
                     MD_NEW(uint64_t, bitmap_words(vocabulary)), MD_NEW(float, vocabulary->count)};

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

void mapper_apply(Sample *out, Mapper *mapper, const RawRow *row) {
    const Vocabulary *vocabulary = mapper->vocabulary;
    Ranked few[256];
    uint32_t unseen_count = 0;
    Placing placing = {.mapper = *mapper, .known = {0, out->known.column, out->known.value}};
    const RawRow raw = *row; /* no store can alias a copy */

    /* What can raise comes before the bitmap is used or after it is clear again. */
    raw_row_require_shape(row, vocabulary->named, vocabulary->width, "the model's");
    Ranked *unseen = raw.count <= MD_LENGTH(few) ? few : MD_NEW(Ranked, raw.count);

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
    if (unseen != few)
        md_free(unseen);
}

/* A missing value scales to 0: the centre of a centred column. */
static inline void emit(SparseRow *out, uint32_t column, float scaled) {
    if (scaled == 0 || isnan(scaled))
        return;
    out->column[out->count] = column;
    out->value[out->count++] = MD_CLAMP(scaled, -SCALED_LIMIT, SCALED_LIMIT);
}

/* Returns how many of the row's values it used. out->value serves as a dense array meanwhile. */
static uint32_t scale_centred(SparseRow *out, const Vocabulary *vocabulary,
                              const SparseRow *known) {
    uint32_t centred = vocabulary->centred;
    float *dense = out->value;
    SparseRow found = *out;
    uint32_t used = 0;

    memset(dense, 0, centred * sizeof(float));
    for (; used < known->count && known->column[used] < centred; used++)
        dense[known->column[used]] = known->value[used];
    for (uint32_t column = 0; column < centred; column++)
        dense[column] =
            (compress(dense[column]) - vocabulary->centre[column]) * vocabulary->scale[column];
    found.count = 0;
    for (uint32_t column = 0; column < centred; column++)
        emit(&found, column, dense[column]);
    out->count = found.count;
    return used;
}

void vocabulary_scale(SparseRow *out, const Vocabulary *vocabulary, const SparseRow *known) {
    uint32_t used = vocabulary->centred > 0 ? scale_centred(out, vocabulary, known) : 0;
    SparseRow scaled = {vocabulary->centred > 0 ? out->count : 0, out->column, out->value};
    const SparseRow row = *known;
    const float *scales = vocabulary->scale;

    for (uint32_t at = used; at < row.count; at++) {
        float scale = scales[row.column[at]];
        float value = row.value[at];

        emit(&scaled, row.column[at], scale == 0 ? scale_as_token(value) : compress(value) * scale);
    }
    out->count = scaled.count;
    reduction_apply(out, &vocabulary->reduction);
    branches_silence(out, &vocabulary->branches, known);
}
