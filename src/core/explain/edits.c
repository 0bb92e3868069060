#include "core/explain/edits.h"

#include <math.h>

#include "core/arrays.h"
#include "core/fingerprint.h"

static inline void append(RawRow *row, const Setting *setting) {
    row->key[row->count] = setting->key;
    row->value[row->count] = setting->value;
    row->count += setting->value != 0;
}

void raw_row_of_reference(RawRow *out, const Model *model, uint32_t reference) {
    SparseRow known = reference_row(&model->references, reference, NULL);

    raw_row_of_columns(out, &model->vocabulary, &known);
}

Setting setting_at(const RawRow *row, uint32_t index) {
    Setting setting = {row->key[index], row->value[index]};

    if (row->named)
        setting.name = row->name[index];
    return setting;
}

/* The same for a name's number, its NULL and all its categories. */
static uint64_t identity_of(const Setting *setting) {
    return key_identity(key_kind(setting->key) == KEY_CATEGORY
                            ? key_make(fingerprint_of_name(setting->name.name), KEY_NUMBER)
                            : setting->key);
}

static Setting lacking(Setting setting) {
    if (key_kind(setting.key) == KEY_MISSING)
        setting.key = key_make(key_identity(setting.key), KEY_NUMBER);
    setting.value = 0;
    return setting;
}

static void add_pair(Draft *draft, Setting from, Setting to) {
    if (from.key == to.key && from.value == to.value)
        append(&draft->row, &from);
    else
        draft->edits[draft->count++] = (Edit){from, to};
}

/*
 * `order` lists what both rows have under one name, by key; the row's own settings are those below
 * `own`. One value on each side is one edit. In a list of categories, each comes or goes alone.
 */
static void add_name(Draft *draft, const Setting *settings, uint32_t own, const Ranked *order,
                     uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        uint32_t at = order[i].index;
        uint32_t next = i + 1 < count ? order[i + 1].index : at;

        if ((at < own) != (next < own) && (count == 2 || order[i].minor == order[i + 1].minor)) {
            add_pair(draft, settings[MD_MIN(at, next)], settings[MD_MAX(at, next)]);
            i++;
        } else if (at < own)
            add_pair(draft, settings[at], lacking(settings[at]));
        else
            add_pair(draft, lacking(settings[at]), settings[at]);
    }
}

static void require_few(uint32_t differences) {
    if (differences > MAX_DIFFERENCES)
        md_raise(FAULT_LIMIT, "Keep the most informative features, and train on those.",
                 "cannot explain a row that differs in more than %d features", MAX_DIFFERENCES);
}

Draft draft_make(const Model *model, const RawRow *row, const RawRow *target) {
    require_few(row->count - MD_MIN(row->count, target->count));

    uint32_t total = row->count + target->count;
    Setting *settings = MD_NEW(Setting, total);
    Ranked *order = MD_NEW(Ranked, total);
    Draft draft = {.edits = MD_NEW(Edit, total),
                   .applied = MD_NEW(bool, total),
                   .row = {.named = row->named, .width = row->width},
                   .anchor = anchor_create(model->vocabulary.count)};

    raw_row_reserve(&draft.row, (size_t)total + 1);
    for (uint32_t i = 0; i < total; i++) {
        settings[i] = i < row->count ? setting_at(row, i) : setting_at(target, i - row->count);
        order[i] = (Ranked){identity_of(&settings[i]), settings[i].key, i};
    }
    sort_ranked(order, total);
    for (uint32_t first = 0, end = 0; first < total; first = end) {
        while (end < total && order[end].major == order[first].major)
            end++;
        add_name(&draft, settings, row->count, order + first, end - first);
    }
    require_few(draft.count);
    md_free(settings);
    md_free(order);
    return draft;
}

void draft_load(Draft *draft, Scorer *scorer, bool exactly) {
    RawRow row = draft->row;

    md_check_interrupts();
    for (uint32_t e = 0; e < draft->count; e++)
        append(&row, draft->applied[e] ? &draft->edits[e].to : &draft->edits[e].from);
    if (exactly)
        scorer_load(scorer, &row);
    else
        scorer_load_near(scorer, &row, draft->anchor);
}
