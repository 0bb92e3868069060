#include "core/history.h"

#include "core/rng.h"

/* A word for each example while that is cheap; then one for three, which errs once in 100. */
#define CHEAP_FILTER_WORDS 16384
#define EXAMPLES_PER_WORD 3
#define MAX_FILTER_WORDS 524288 /* 4 MB */
#define FILTER_PROBES 4
#define MAX_RECENT 16384

void history_begin(History *out, const History *start, size_t examples) {
    size_t recent = start ? MD_MIN(examples, MAX_RECENT) : 0;
    size_t words = MD_MAX(MD_MIN(examples, CHEAP_FILTER_WORDS), examples / EXAMPLES_PER_WORD);

    out->generation = start ? start->generation + 1 : 0;
    out->examples = (uint32_t)examples;
    out->filter_words = (uint32_t)MD_CLAMP(words, 16, MAX_FILTER_WORDS);
    out->filter = MD_NEW(uint64_t, out->filter_words);
    out->recent = MD_NEW(uint64_t, recent);
    out->recent_age = MD_NEW(uint32_t, recent);
}

static uint64_t next_bit(const History *history, Rng *probe) {
    return rng_below(probe, (uint64_t)history->filter_words * 64);
}

void history_add(History *history, uint64_t fingerprint) {
    Rng probe = {fingerprint};

    for (int i = 0; i < FILTER_PROBES; i++) {
        uint64_t bit = next_bit(history, &probe);

        history->filter[bit / 64] |= (uint64_t)1 << (bit % 64);
    }
}

bool history_has(const History *history, uint64_t fingerprint) {
    Rng probe = {fingerprint};

    for (int i = 0; i < FILTER_PROBES; i++) {
        uint64_t bit = next_bit(history, &probe);

        if (!(history->filter[bit / 64] >> (bit % 64) & 1))
            return false;
    }
    return true;
}

void history_add_recent(History *history, uint64_t fingerprint, uint32_t age) {
    if (history->recent_count == MAX_RECENT)
        return;
    history->recent[history->recent_count] = fingerprint;
    history->recent_age[history->recent_count++] = age;
}

KeyMap history_index(const uint64_t *fingerprints, uint32_t count) {
    KeyMap index = {0};

    keymap_reserve(&index, count);
    for (uint32_t i = 0; i < count; i++)
        keymap_intern(&index, fingerprints[i]);
    return index;
}

void history_codec(Codec *codec, History *history) {
    codec_count(codec, &history->generation, INT32_MAX, "generation");
    CODEC_VALUE(codec, history->examples);
    codec_count(codec, &history->filter_words, MAX_FILTER_WORDS, "history");
    codec_require(codec, history->filter_words > 0, "history");
    CODEC_ARRAY(codec, history->filter, history->filter_words);
    codec_count(codec, &history->recent_count, MAX_RECENT, "history");
    CODEC_ARRAY(codec, history->recent, history->recent_count);
    codec_indexes(codec, &history->recent_age, history->recent_count, INT32_MAX, "history");
    CODEC_VALUE(codec, history->held_out_count);
    CODEC_VALUE(codec, history->held_out_peak);
    CODEC_ARRAY(codec, history->held_out, history->held_out_count);
}
