#include "core/vocabulary.h"

#include <math.h>

#include "core/arrays.h"

#define LOG_OF_2 0.693147181f

/* Far beyond any training value, yet small enough that no later sum overflows. */
#define SCALED_LIMIT 50.0f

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
