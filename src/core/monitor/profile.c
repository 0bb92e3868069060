#include "core/monitor/profile.h"

#include <math.h>

#include "core/fingerprint.h"

/* With more bins than a processor's cache holds, each is asked for before it is needed. */
#define CACHED_BINS 32768
#define VALUES_AHEAD 16

static uint32_t add_entry(Profiler *profiler, uint64_t key, const FeatureName *name) {
    if (profiler->index.count == MAX_PROFILE_ENTRIES)
        md_raise(FAULT_LIMIT, "Leave out ids, hashes and other values that seldom repeat.",
                 "a profile holds at most %d features and categories", MAX_PROFILE_ENTRIES);

    uint32_t entry = keymap_intern(&profiler->index, key);

    ARRAY_RESERVE(profiler->tallies, profiler->capacity, entry + 1);
    profiler->tallies[entry] = (Tally){.key = key, .parent = MD_NONE};
    if (profiler->named) {
        string_list_add(&profiler->name, name->name);
        string_list_add(&profiler->category,
                        key_kind(key) == KEY_CATEGORY ? name->category : (Span){0});
    }
    return entry;
}

static inline uint32_t entry_of(Profiler *profiler, uint64_t key, const FeatureName *name) {
    uint32_t entry = keymap_find(&profiler->index, key);

    return entry != MD_NONE ? entry : add_entry(profiler, key, name);
}

static void count_in_histogram(Profiler *profiler, Tally *tally, uint32_t code, uint32_t shift,
                               uint64_t rows) {
    profiler->bins -= tally->histogram.count;
    histogram_add(&tally->histogram, code, shift, rows);
    profiler->bins += tally->histogram.count;
    if (profiler->bins > MAX_PROFILE_BINS)
        md_raise(FAULT_LIMIT, "Profile the features in several parts, or round them.",
                 "a profile holds at most %d distinct numbers, up to %d for each feature",
                 MAX_PROFILE_BINS, MAX_BINS);
}

static inline void count_number(Profiler *profiler, Tally *tally, uint32_t code, uint32_t shift,
                                uint64_t rows) {
    if (shift == 0 && code == code_of(1, 0))
        tally->ones += rows;
    else
        count_in_histogram(profiler, tally, code, shift, rows);
}

/* Whether the entry is met for the first time in this row. */
static inline bool first_in_row(const Profiler *profiler, Tally *tally) {
    bool first = tally->last_row != profiler->rows;

    tally->last_row = profiler->rows;
    return first;
}

static void count_categorised(Profiler *profiler, uint32_t entry, const FeatureName *name) {
    uint32_t parent = profiler->tallies[entry].parent;

    if (parent == MD_NONE) {
        parent = entry_of(profiler, key_make(fingerprint_of_name(name->name), KEY_NUMBER), name);
        profiler->tallies[entry].parent = parent;
    }
    profiler->tallies[parent].categorised += first_in_row(profiler, &profiler->tallies[parent]);
}

static void count_rows(Profiler *profiler, const RawRow *shape, uint64_t rows) {
    if (profiler->rows == 0) {
        profiler->named = shape->named;
        profiler->width = shape->width;
    }
    raw_row_require_shape(shape, profiler->named, profiler->width, "the rows before");
    if (rows > MAX_PROFILE_ROWS - profiler->rows)
        md_raise(FAULT_LIMIT, "Merge fewer profiles.", "a profile holds at most 2^52 rows");
    profiler->rows += rows;
}

static inline __attribute__((always_inline)) void prefetch_bin(const Profiler *profiler,
                                                               uint64_t key, float value) {
    uint32_t entry = keymap_find(&profiler->index, key);
    const Histogram *histogram = entry != MD_NONE ? &profiler->tallies[entry].histogram : NULL;

    if (histogram && histogram->slots)
        __builtin_prefetch(histogram->slots +
                           histogram_home(histogram, code_of(value, histogram->shift)));
}

void profiler_add_row(Profiler *profiler, const RawRow *row) {
    bool beyond_cache = profiler->bins > CACHED_BINS;

    count_rows(profiler, row, 1);
    for (uint32_t i = 0; i < row->count; i++) {
        if (beyond_cache && i + VALUES_AHEAD < row->count)
            prefetch_bin(profiler, row->key[i + VALUES_AHEAD], row->value[i + VALUES_AHEAD]);

        KeyKind kind = key_kind(row->key[i]);
        uint64_t key = row->key[i] & ~(uint64_t)KEY_MISSING;
        uint32_t entry = entry_of(profiler, key, &row->name[i]);
        Tally *tally = &profiler->tallies[entry];

        if (!first_in_row(profiler, tally))
            continue;
        if (kind == KEY_MISSING)
            tally->missing++;
        else
            count_number(profiler, tally, code_of(row->value[i], 0), 0, 1);
        if (kind == KEY_CATEGORY)
            count_categorised(profiler, entry, &row->name[i]);
    }
}

void profile_require_shape(const Profile *profile, bool named, uint32_t width, const char *others) {
    raw_row_require_shape(&(RawRow){.named = profile->named, .width = profile->width}, named, width,
                          others);
}

void profiler_add_profile(Profiler *profiler, const Profile *profile) {
    count_rows(profiler, &(RawRow){.named = profile->named, .width = profile->width},
               profile->rows);

    /* Keys that arrive in order would otherwise crowd one end of a growing table. */
    keymap_reserve(&profiler->index, profile->count);
    for (uint32_t i = 0; i < profile->count; i++) {
        FeatureName name = {0};

        if (profile->named)
            name = (FeatureName){span_at(&profile->name, i), span_at(&profile->category, i)};

        uint32_t entry = entry_of(profiler, profile->key[i], &name);
        Tally *tally = &profiler->tallies[entry];

        md_check_interrupts();
        tally->missing += profile->missing[i];
        tally->categorised += profile->categorised[i];
        for (uint32_t b = profile->bin_start[i]; b < profile->bin_start[i + 1]; b++)
            count_number(profiler, tally, profile->bin_code[b], profile->shift[i],
                         profile->bin_rows[b]);
    }
}

void profiler_settle(Profiler *profiler) {
    for (size_t i = 0; i < profiler->index.count; i++) {
        Tally *tally = &profiler->tallies[i];

        if (tally->ones > 0 && tally->histogram.count > 0) {
            count_in_histogram(profiler, tally, code_of(1, 0), 0, tally->ones);
            tally->ones = 0;
        }
    }
}

Profile profiler_summary(const Profiler *profiler) {
    uint32_t count = (uint32_t)profiler->index.count;
    Ranked *order = MD_NEW(Ranked, count);
    Profile profile = {.named = profiler->named,
                       .width = profiler->width,
                       .rows = profiler->rows,
                       .count = count,
                       .key = MD_NEW(uint64_t, count),
                       .missing = MD_NEW(uint64_t, count),
                       .categorised = MD_NEW(uint64_t, count),
                       .shift = MD_NEW(uint32_t, count),
                       .bin_start = MD_NEW(uint32_t, count + 1),
                       .bin_code = MD_NEW(uint32_t, profiler->bins + count),
                       .bin_rows = MD_NEW(uint64_t, profiler->bins + count)};

    for (uint32_t i = 0; i < count; i++)
        order[i] = (Ranked){.major = profiler->tallies[i].key, .index = i};
    sort_ranked(order, count);
    for (uint32_t i = 0; i < count; i++) {
        const Tally *tally = &profiler->tallies[order[i].index];
        uint32_t start = profile.bin_start[i];

        md_check_interrupts();
        profile.key[i] = tally->key;
        profile.missing[i] = tally->missing;
        profile.categorised[i] = tally->categorised;
        profile.shift[i] = tally->histogram.shift;
        profile.bin_start[i + 1] = start + (tally->ones > 0 ? 1 : tally->histogram.count);
        profile.bin_code[start] = code_of(1, 0);
        profile.bin_rows[start] = tally->ones;
        histogram_list(profile.bin_code + start, profile.bin_rows + start, &tally->histogram);
        if (profile.named) {
            string_list_add(&profile.name, span_at(&profiler->name, order[i].index));
            string_list_add(&profile.category, span_at(&profiler->category, order[i].index));
        }
    }
    md_free(order);
    return profile;
}

uint64_t profile_nonzero(const Profile *profile, uint32_t entry) {
    uint64_t rows = 0;

    for (uint32_t b = profile->bin_start[entry]; b < profile->bin_start[entry + 1]; b++)
        rows += profile->bin_rows[b];
    return rows;
}

static bool bins_are_valid(const Profile *profile, uint32_t entry) {
    uint32_t start = profile->bin_start[entry];
    uint32_t end = profile->bin_start[entry + 1];
    uint32_t shift = profile->shift[entry];
    bool valid = end - start <= MAX_BINS;

    for (uint32_t b = start; valid && b < end; b++)
        valid = profile->bin_rows[b] > 0 && profile->bin_rows[b] <= profile->rows &&
                profile->bin_code[b] <= UINT32_MAX >> shift &&
                isfinite(value_of_code(profile->bin_code[b], shift)) &&
                (b == start || profile->bin_code[b] > profile->bin_code[b - 1]);
    return valid;
}

static bool key_is_valid(const Profile *profile, uint32_t entry) {
    uint64_t key = profile->key[entry];

    if (entry > 0 && key <= profile->key[entry - 1])
        return false;
    if (profile->named)
        return key_kind(key) == KEY_NUMBER || key_kind(key) == KEY_CATEGORY;
    return key_kind(key) == KEY_NUMBER && key_identity(key) < profile->width;
}

static bool counts_are_valid(const Profile *profile, uint32_t entry) {
    uint64_t missing = profile->missing[entry];
    uint64_t categorised = profile->categorised[entry];

    return missing <= profile->rows && categorised <= profile->rows &&
           missing + categorised + profile_nonzero(profile, entry) <= profile->rows;
}

void profile_codec(Codec *codec, Profile *profile) {
    codec_flag(codec, &profile->named);
    codec_count(codec, &profile->width, profile->named ? 0 : INT32_MAX, "width");
    CODEC_VALUE(codec, profile->rows);
    codec_require(codec, profile->rows > 0 && profile->rows <= MAX_PROFILE_ROWS, "row count");
    codec_count(codec, &profile->count, MAX_PROFILE_ENTRIES, "feature count");

    uint32_t count = profile->count;
    uint32_t names = profile->named ? count : 0;

    CODEC_ARRAY(codec, profile->key, count);
    CODEC_ARRAY(codec, profile->missing, count);
    CODEC_ARRAY(codec, profile->categorised, count);
    codec_indexes(codec, &profile->shift, count, MAX_SHIFT + 1, "precision");
    codec_offsets(codec, &profile->bin_start, count, "bins");
    CODEC_ARRAY(codec, profile->bin_code, profile->bin_start[count]);
    CODEC_ARRAY(codec, profile->bin_rows, profile->bin_start[count]);
    string_list_codec(codec, &profile->name);
    string_list_codec(codec, &profile->category);
    codec_require(codec, profile->name.count == names && profile->category.count == names, "names");
    for (uint32_t i = 0; codec->reading && i < count; i++) {
        codec_require(codec, key_is_valid(profile, i), "feature");
        codec_require(codec, bins_are_valid(profile, i), "bins");
        codec_require(codec, counts_are_valid(profile, i), "counts");
    }
}
