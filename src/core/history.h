/*
 * What a model remembers of the rows it was given, in bounded space, so that a warm start can tell
 * which labels are new and keep its calibration rows out of training.
 */
#ifndef MDRIFT_CORE_HISTORY_H
#define MDRIFT_CORE_HISTORY_H

#include "core/codec.h"
#include "core/keymap.h"

/* The age of a label from the first training, or from longer ago than a model remembers. */
#define AGE_OLD MD_NONE

typedef struct History {
    uint32_t generation; /* warm starts so far */
    uint32_t examples;   /* distinct pairs of a vector and a label */

    /* A Bloom filter of every vector and every example. */
    uint32_t filter_words;
    uint64_t *filter;

    /* The examples that warm starts added, youngest first. */
    uint32_t recent_count;
    uint64_t *recent;
    uint32_t *recent_age;

    /* The vectors that calibrate, ascending, and the most that there have been. */
    uint32_t held_out_count;
    uint32_t held_out_peak;
    uint64_t *held_out;
} History;

/* A history with room for this many examples. */
void history_begin(History *out, const History *start, size_t examples);
void history_add(History *history, uint64_t fingerprint);

/* May be true of a fingerprint that was never added, never false of one that was. */
bool history_has(const History *history, uint64_t fingerprint);

/* Remember an example's age. The youngest must come first; past a limit the rest are dropped. */
void history_add_recent(History *history, uint64_t fingerprint, uint32_t age);

/* An index of the fingerprints, giving their places. */
KeyMap history_index(const uint64_t *fingerprints, uint32_t count);

void history_codec(Codec *codec, History *history);

#endif
