#include "core/codec.h"

#include <float.h>
#include <math.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "stored values are little-endian");

void codec_refuse(const Codec *codec, const char *part) {
    md_raise(FAULT_CORRUPT, "The value is damaged, or was not made by mdrift.",
             "invalid %s: bad %s", codec->subject, part);
}

/* Step over `count` elements, and return where they are stored (NULL while measuring). */
static uint8_t *advance(Codec *codec, size_t count, size_t element_size) {
    size_t start = codec->at;

    if (codec->reading)
        codec_require(codec, start <= codec->size && count <= (codec->size - start) / element_size,
                      "length");
    codec->at += count * element_size;
    return codec->bytes ? codec->bytes + start : NULL;
}

void codec_bytes(Codec *codec, void *value, size_t size) {
    uint8_t *stored = advance(codec, size, 1);

    if (stored)
        memcpy(codec->reading ? value : stored, codec->reading ? stored : value, size);
}

void codec_flag(Codec *codec, bool *flag) {
    uint32_t number = *flag;

    codec_count(codec, &number, 1, "flag");
    *flag = number;
}

void codec_count(Codec *codec, uint32_t *count, uint32_t most, const char *part) {
    CODEC_VALUE(codec, *count);
    codec_require(codec, *count <= most, part);
}

void codec_finite(Codec *codec, float *value, const char *part) {
    CODEC_VALUE(codec, *value);
    codec_require(codec, isfinite(*value), part);
}

void *codec_array(Codec *codec, const void *array, size_t count, size_t element_size) {
    codec->at += -codec->at % CODEC_ALIGNMENT;

    uint8_t *stored = advance(codec, count, element_size);

    if (codec->reading)
        return stored;
    if (stored && array)
        memcpy(stored, array, count * element_size);
    return (void *)array;
}

void codec_floats(Codec *codec, float **values, size_t count, const char *part) {
    const float *array = CODEC_ARRAY(codec, *values, count);
    int finite = 1;

    for (size_t i = 0; i < count; i++)
        finite &= fabsf(array[i]) <= FLT_MAX;
    codec_require(codec, finite, part);
}

void codec_indexes(Codec *codec, uint32_t **indexes, size_t count, uint32_t limit,
                   const char *part) {
    const uint32_t *array = CODEC_ARRAY(codec, *indexes, count);
    int valid = 1;

    for (size_t i = 0; i < count; i++)
        valid &= array[i] < limit;
    codec_require(codec, valid, part);
}

void codec_offsets(Codec *codec, uint32_t **offsets, size_t count, const char *part) {
    static uint32_t none[1];

    if (!*offsets && count == 0)
        *offsets = none;

    const uint32_t *array = CODEC_ARRAY(codec, *offsets, count + 1);
    int valid = array[0] == 0;

    for (size_t i = 0; i < count; i++)
        valid &= array[i] <= array[i + 1];
    codec_require(codec, valid, part);
}
