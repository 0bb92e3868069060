#include "postgres.h"

#include <math.h>

#include "common/shortest_dec.h"
#include "utils/builtins.h"

#include "pg/explain/feature_columns.h"
#include "pg/host.h"

/* Above this a real no longer holds every integer, and all its digits would claim too much. */
#define EXACT_INTEGERS 0x1p24f

Datum span_to_text(Span span) {
    return name_to_text(span.length > 0 ? pnstrdup(span.start, span.length) : "");
}

void columns_add_feature(Columns *columns, const Model *model, const Setting *setting) {
    const StringList *names = &model->options.feature_names;
    bool named = model->vocabulary.named;
    uint32 position = (uint32)key_identity(setting->key);
    Span name = named                     ? setting->name.name
                : position < names->count ? span_at(names, position)
                                          : span_of(psprintf("%u", position + 1));

    column_add(columns, span_to_text(name), true);
    column_add(columns, UInt32GetDatum(position + 1), !named);
}

/* Digits that read back as the same real, whatever extra_float_digits says. */
static Datum number_to_text(float number) {
    bool whole = fabsf(number) <= EXACT_INTEGERS && number == truncf(number);

    return CStringGetTextDatum(whole ? psprintf("%d", (int)number)
                                     : float_to_shortest_decimal(number));
}

void column_add_value(Columns *columns, const Setting *setting) {
    if (key_kind(setting->key) == KEY_CATEGORY)
        column_add(columns, span_to_text(setting->name.category), setting->value != 0);
    else
        column_add(columns, number_to_text(setting->value), key_kind(setting->key) == KEY_NUMBER);
}

void column_add_unseen(Columns *columns, const Model *model, const Setting *setting) {
    bool known = keymap_find(&model->vocabulary.index, setting->key) != MD_NONE ||
                 reduction_ignores(&model->vocabulary.reduction, setting->key);

    column_add(columns, BoolGetDatum(setting->value != 0 && !known), true);
}
