/* feature_importance: what the splits of a model's trees gained, by feature. */
#include "postgres.h"

#include "funcapi.h"
#include "utils/builtins.h"

#include "core/arrays.h"
#include "core/reduce/importance.h"
#include "pg/explain/feature_columns.h"

/* The name and the position, then the category, and whether it is the mark of a NULL. */
static void columns_add_column(Columns *columns, const Model *model, uint32 column) {
    const Vocabulary *vocabulary = &model->vocabulary;
    Setting setting = {.key = vocabulary->key[column]};
    KeyKind kind = key_kind(setting.key);

    if (vocabulary->named)
        setting.name = (FeatureName){span_at(&vocabulary->name, column),
                                     span_at(&vocabulary->category, column)};
    if (kind == KEY_COMPONENT && !vocabulary->named) {
        uint32 number = (uint32)key_identity(setting.key) + 1;

        column_add(columns, CStringGetTextDatum(psprintf("nmf[%u]", number)), true);
        column_add(columns, 0, false);
    } else
        columns_add_feature(columns, model, &setting);
    column_add(columns, span_to_text(setting.name.category), kind == KEY_CATEGORY);
    column_add(columns, BoolGetDatum(kind == KEY_MISSING), true);
}

/* Most important first. It shows the names in training rows, so by name it needs the right read. */
PG_FUNCTION_INFO_V1(mdrift_feature_importance);
Datum mdrift_feature_importance(PG_FUNCTION_ARGS) {
    call_require_read(fcinfo);

    const Model *model = call_model(fcinfo)->model;
    uint32 count = model->vocabulary.count;
    double *gain = MD_NEW(double, count);
    uint32 *splits = MD_NEW(uint32, count);
    Ranked *order = MD_NEW(Ranked, count);
    double total = 0;

    if (model->verdict_trees.tree_count == 0 && model->family_trees.tree_count == 0)
        md_raise(FAULT_METHOD, "Train with the method auto or trees, on at most 256 families.",
                 "the model has no trees to take feature importance from");
    forest_importance(gain, splits, &model->verdict_trees);
    forest_importance(gain, splits, &model->family_trees);
    for (uint32 column = 0; column < count; column++) {
        total += gain[column];
        order[column] = (Ranked){rank_of_float(narrow(-gain[column])), 0, column};
    }
    sort_ranked(order, count);
    InitMaterializedSRF(fcinfo, 0);
    for (const Ranked *r = order; r < order + count; r++) {
        Columns columns = {0};

        if (splits[r->index] == 0)
            continue;
        md_check_interrupts();
        columns_add_column(&columns, model, r->index);
        column_add_real(&columns, gain[r->index] / total);
        column_add(&columns, UInt32GetDatum(splits[r->index]), true);
        call_emit_row(fcinfo, &columns);
    }
    return (Datum)0;
}
