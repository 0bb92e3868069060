/* Changing the columns of a vocabulary that is being learned. */
#include "core/arrays.h"
#include "core/reduce/reduce.h"

static void *widened(void *array, size_t element_size, size_t count, uint32_t more) {
    return array_grow(array, element_size, &count, count + more);
}

void columns_reserve(Vocabulary *vocabulary, uint32_t more) {
    Fields *fields = &vocabulary->reduction.fields;
    uint32_t count = vocabulary->count;

    if (count + more > option_find("max_features")->most)
        md_raise(FAULT_LIMIT, "Lower the option \"max_features\".",
                 "no room is left for %u more columns", more);
    vocabulary->key = widened(vocabulary->key, sizeof(uint64_t), count, more);
    vocabulary->scale = widened(vocabulary->scale, sizeof(float), count, more);
    if (fields->count > 0)
        fields->of = widened(fields->of, sizeof(uint32_t), count, more);
}

void columns_add(Vocabulary *vocabulary, uint64_t key, Span name) {
    Fields *fields = &vocabulary->reduction.fields;

    if (fields->count > 0)
        fields->of[fields->columns++] = fields->count;
    vocabulary->key[vocabulary->count++] = key;
    keymap_intern(&vocabulary->index, key);
    if (vocabulary->named) {
        string_list_add(&vocabulary->name, name);
        string_list_add(&vocabulary->category, span_of(""));
    }
}

static void copy_column(Vocabulary *out, const Vocabulary *old, uint32_t column) {
    uint32_t at = out->count++;

    out->key[at] = old->key[column];
    out->scale[at] = old->scale[column];
    out->reduction.fields.of[at] = old->reduction.fields.of[column];
    if (old->named) {
        string_list_add(&out->name, span_at(&old->name, column));
        string_list_add(&out->category, span_at(&old->category, column));
    }
}

static void ignore(Reduction *reduction, const Vocabulary *old, const Fate *fate) {
    reduction->ignored =
        widened(reduction->ignored, sizeof(uint64_t), reduction->ignored_count, old->count);
    for (uint32_t column = 0; column < old->count; column++)
        if (fate[column] == FATE_IGNORE) {
            reduction->ignored[reduction->ignored_count++] = old->key[column];
            keymap_intern(&reduction->ignored_index, old->key[column]);
        }
}

void columns_rebuild(Vocabulary *vocabulary, const Fate *fate) {
    Vocabulary old = *vocabulary;

    *vocabulary = (Vocabulary){.named = old.named,
                               .width = old.width,
                               .key = MD_NEW(uint64_t, old.count),
                               .centre = MD_NEW(float, old.centred),
                               .scale = MD_NEW(float, old.count),
                               .reduction = old.reduction};
    vocabulary->reduction.fields.of = MD_NEW(uint32_t, old.count);
    for (uint32_t column = 0; column < old.centred; column++)
        if (fate[column] == FATE_KEEP) {
            vocabulary->centre[vocabulary->centred++] = old.centre[column];
            copy_column(vocabulary, &old, column);
        }
    for (uint32_t column = 0; column < old.count; column++)
        if (fate[column] == FATE_UNCENTRE || (fate[column] == FATE_KEEP && column >= old.centred))
            copy_column(vocabulary, &old, column);
    vocabulary->reduction.fields.columns = vocabulary->count;
    vocabulary_index(vocabulary);
    ignore(&vocabulary->reduction, &old, fate);
}
