/*
 * The stored form of values.
 *
 * Each part of a model has one x_codec function that measures, writes or reads it, whichever the
 * Codec is for, and that checks everything its readers rely on. Arrays are read in place, so the
 * bytes must outlive what is decoded from them, and start on an 8-byte boundary.
 */
#ifndef MDRIFT_CORE_CODEC_H
#define MDRIFT_CORE_CODEC_H

#include "core/host.h"

/* Arrays start at multiples of this from the start of the body. */
#define CODEC_ALIGNMENT 32

typedef struct Codec {
    const char *subject; /* "model", for messages */
    bool reading;
    uint8_t *bytes; /* NULL to measure */
    size_t size;
    size_t at;
} Codec;

/* Raise FAULT_CORRUPT, naming the part. */
_Noreturn void codec_refuse(const Codec *codec, const char *part);

static inline void codec_require(const Codec *codec, bool valid, const char *part) {
    if (!valid)
        codec_refuse(codec, part);
}

/* A number, by copy. */
void codec_bytes(Codec *codec, void *value, size_t size);
#define CODEC_VALUE(codec, value) codec_bytes(codec, &(value), sizeof(value))

void codec_flag(Codec *codec, bool *flag);
void codec_count(Codec *codec, uint32_t *count, uint32_t most, const char *part);
void codec_finite(Codec *codec, float *value, const char *part);

/* Returns where the array is: in the stored bytes when reading, else where it was. */
void *codec_array(Codec *codec, const void *array, size_t count, size_t element_size);
#define CODEC_ARRAY(codec, array, count)                                                           \
    ((array) = codec_array(codec, array, count, sizeof(*(array))))

/* Finite numbers. */
void codec_floats(Codec *codec, float **values, size_t count, const char *part);

/* Indexes below `limit`. */
void codec_indexes(Codec *codec, uint32_t **indexes, size_t count, uint32_t limit,
                   const char *part);

/* count + 1 offsets that start at 0 and never fall. */
void codec_offsets(Codec *codec, uint32_t **offsets, size_t count, const char *part);

#endif
