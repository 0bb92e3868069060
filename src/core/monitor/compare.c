#include "core/monitor/compare.h"

#include <math.h>

#include "core/fingerprint.h"

/* Up to this width, positions that are zero in every row are listed too. */
#define MAX_LISTED_WIDTH 100000

typedef struct Feature {
    uint64_t key;
    Pair pair;
    Cell nonzero;
    Cell missing;
    Cell categorised;
    uint32_t first_category; /* a chain through the features that are this one's categories */
    uint32_t next_category;
} Feature;

/* The features of either profile. */
typedef struct Join {
    const Profile *profiles[SIDES];
    Cell total;
    KeyMap index;
    Feature *features;
    size_t capacity;
} Join;

static Feature *feature_of(Join *join, uint64_t key) {
    size_t known = join->index.count;
    uint32_t at = keymap_intern(&join->index, key);

    if (at == known) {
        ARRAY_RESERVE(join->features, join->capacity, known + 1);
        join->features[at] =
            (Feature){.key = key, .pair = {{MD_NONE, MD_NONE}}, .first_category = MD_NONE};
    }
    return &join->features[at];
}

static void join_side(Join *join, int side) {
    const Profile *profile = join->profiles[side];

    for (uint32_t i = 0; i < profile->count; i++) {
        Feature *feature = feature_of(join, profile->key[i]);

        feature->pair.entry[side] = i;
        feature->nonzero.rows[side] = (double)profile_nonzero(profile, i);
        feature->missing.rows[side] = (double)profile->missing[i];
        feature->categorised.rows[side] = (double)profile->categorised[i];
        md_check_interrupts();
    }
}

static Difference difference_named(const Join *join, const Feature *feature) {
    int side = feature->pair.entry[REFERENCE] != MD_NONE ? REFERENCE : CURRENT;
    const Profile *profile = join->profiles[side];
    Difference difference = {.position = (uint32_t)key_identity(feature->key),
                             .quantile = {{NAN, NAN, NAN}, {NAN, NAN, NAN}},
                             .statistic_error = NAN,
                             .test = {NULL, NAN, NAN}};

    if (profile->named)
        difference.name = string_at(&profile->name, feature->pair.entry[side]);
    if (key_kind(feature->key) == KEY_CATEGORY)
        difference.category = string_at(&profile->category, feature->pair.entry[side]);
    return difference;
}

static void chain_categories(Join *join) {
    for (uint32_t i = 0; i < join->index.count; i++) {
        Feature *feature = &join->features[i];

        if (key_kind(feature->key) != KEY_CATEGORY)
            continue;

        uint64_t name = fingerprint_of_name(span_of(difference_named(join, feature).name));
        uint32_t parent = keymap_find(&join->index, key_make(name, KEY_NUMBER));

        if (parent != MD_NONE) {
            feature->next_category = join->features[parent].first_category;
            join->features[parent].first_category = i;
        }
    }
}

/* Whether every number is 0 or 1. */
static bool is_flag(const Join *join, const Feature *feature) {
    for (int side = 0; side < SIDES; side++) {
        const Profile *profile = join->profiles[side];
        uint32_t entry = feature->pair.entry[side];

        if (feature->nonzero.rows[side] > 0 &&
            (profile->shift[entry] > 0 ||
             profile->bin_start[entry + 1] - profile->bin_start[entry] > 1 ||
             profile->bin_code[profile->bin_start[entry]] != code_of(1, 0)))
            return false;
    }
    return true;
}

/* How many categories the name has, or 0 unless every row has at most one and no number. */
static size_t exclusive_categories(const Join *join, const Feature *feature) {
    Cell rows = {{0}};
    size_t count = 0;

    for (uint32_t c = feature->first_category; c != MD_NONE; c = join->features[c].next_category) {
        rows = cell_plus(rows, join->features[c].nonzero);
        count++;
    }
    return cell_is_empty(cell_minus(rows, feature->categorised)) && cell_is_empty(feature->nonzero)
               ? count
               : 0;
}

/* Categories too rare to test are pooled: ids that never repeat are then no difference. */
static size_t group_categories(Cell *groups, const Join *join, const Feature *feature,
                               Cell valued) {
    Cell absent = cell_minus(valued, feature->categorised);
    Cell rest = valued;
    size_t count = 0;

    for (uint32_t c = feature->first_category; c != MD_NONE; c = join->features[c].next_category)
        if (cell_is_testable(join->features[c].nonzero, valued))
            groups[count++] = join->features[c].nonzero;
    if (!cell_is_empty(absent) && cell_is_testable(absent, valued))
        groups[count++] = absent;
    for (size_t i = 0; i < count; i++)
        rest = cell_minus(rest, groups[i]);
    if (count > 1 && !cell_is_testable(rest, valued))
        groups[count - 1] = cell_plus(groups[count - 1], rest);
    else if (!cell_is_empty(rest))
        groups[count++] = rest;
    return count;
}

static const char *status_of(Cell present, Cell valued) {
    if (valued.rows[REFERENCE] == 0 || valued.rows[CURRENT] == 0)
        return "all null";
    if (cell_is_empty(present))
        return NULL;
    return present.rows[REFERENCE] == 0 ? "new" : present.rows[CURRENT] == 0 ? "gone" : NULL;
}

/* Where there are NULLs their share is tested too, and the smaller p counts double. */
static void test_nulls(Difference *out, Cell missing, Cell total) {
    if (cell_is_empty(missing))
        return;

    Test nulls = test_shares(missing, total);

    if (out->test.name)
        out->test.p = fmin(2 * fmin(out->test.p, nulls.p), 1);
    else
        out->test = nulls;
}

static Difference compare_feature(const Join *join, const Feature *feature, size_t categories) {
    Difference out = difference_named(join, feature);
    Cell valued = cell_minus(join->total, feature->missing);
    Cell present = cell_plus(feature->nonzero, feature->categorised);
    bool testable = valued.rows[REFERENCE] > 0 && valued.rows[CURRENT] > 0;
    Cell *groups = MD_NEW(Cell, MAX_GROUPS + categories);
    size_t count = 2;

    if (categories > 0) {
        out.kind = "categorical";
        count = group_categories(groups, join, feature, valued);
        if (testable)
            out.test = test_cells(groups, count, valued);
    } else if (is_flag(join, feature)) {
        out.kind = out.category ? "category" : "flag";
        groups[0] = present;
        groups[1] = cell_minus(valued, present);
        if (testable)
            out.test = test_shares(present, valued);
    } else {
        out.kind = "number";
        count = compare_numbers(&out, groups, join->profiles, feature->pair, valued);
    }
    test_nulls(&out, feature->missing, join->total);
    groups[count++] = feature->missing;
    out.psi = (float)stability_index(groups, count, join->total);
    out.distance = (float)jensen_shannon_distance(groups, count, join->total);
    out.status = status_of(present, valued);
    for (int side = 0; side < SIDES; side++) {
        out.rate[side] = (float)(present.rows[side] / join->total.rows[side]);
        out.nulls[side] = (float)(feature->missing.rows[side] / join->total.rows[side]);
    }
    md_free(groups);
    return out;
}

static Comparison correct_and_sort(Difference *differences, uint32_t count) {
    Comparison sorted = {count, MD_NEW(Difference, count)};
    Ranked *order = MD_NEW(Ranked, count);
    double *p = MD_NEW(double, count);

    for (uint32_t i = 0; i < count; i++) {
        p[i] = differences[i].test.p;
        order[i] = (Ranked){rank_of_float(-differences[i].distance), differences[i].position, i};
    }
    correct_p_values(p, count);
    sort_ranked(order, count);
    for (uint32_t i = 0; i < count; i++) {
        sorted.differences[i] = differences[order[i].index];
        sorted.differences[i].corrected_p = p[order[i].index];
    }
    md_free(differences);
    return sorted;
}

Comparison compare_profiles(const Profile *reference, const Profile *current) {
    Join join = {.profiles = {reference, current},
                 .total = {{(double)reference->rows, (double)current->rows}}};
    uint32_t count = 0;

    profile_require_shape(current, reference->named, reference->width, "the reference");
    for (uint32_t i = 0; reference->width <= MAX_LISTED_WIDTH && i < reference->width; i++)
        feature_of(&join, key_make(i, KEY_NUMBER));
    join_side(&join, REFERENCE);
    join_side(&join, CURRENT);
    chain_categories(&join);

    Difference *differences = MD_NEW(Difference, join.index.count);

    for (size_t i = 0; i < join.index.count; i++) {
        md_check_interrupts();
        differences[count++] = compare_feature(&join, &join.features[i],
                                               exclusive_categories(&join, &join.features[i]));
    }
    return correct_and_sort(differences, count);
}
