/*
 * The SQL functions explain, counterfactual, attribute and project. The first two show a reference
 * row's values, so by name they need the privilege "read".
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "funcapi.h"
#include "utils/builtins.h"

#include "core/conformal.h"
#include "core/explain/explain.h"
#include "core/explain/projection.h"
#include "pg/explain/feature_columns.h"
#include "pg/host.h"

/* The arguments (model, features, family). */
typedef struct Question {
    Scorer *scorer;
    RawRow row;
    uint32 class_index;
} Question;

static uint32 class_named(const Model *model, Datum family) {
    Span span = text_of(family, TEXTOID);
    char *name = pnstrdup(span.start, span.length);
    uint32 class_index = *name ? string_list_find(&model->classes.name, name) : MD_NONE;

    if (class_index == MD_NONE)
        md_raise(FAULT_OPTION, "mdrift.describe lists the model's classes.",
                 "the model has no family \"%.200s\"", name);
    return class_index;
}

/* False if the model or the features are NULL. These are not STRICT, as the family may be. */
static bool question_read(Question *question, FunctionCallInfo fcinfo) {
    InitMaterializedSRF(fcinfo, 0);
    if (PG_ARGISNULL(0) || PG_ARGISNULL(1))
        return false;
    question->scorer = call_model(fcinfo);

    const Model *model = question->scorer->model;

    question->row = *call_features(fcinfo, model);
    raw_row_require_shape(&question->row, model->vocabulary.named, model->vocabulary.width,
                          "the model's");
    raw_row_normalise(&question->row);
    question->class_index = PG_ARGISNULL(2) ? MD_NONE : class_named(model, PG_GETARG_DATUM(2));
    return true;
}

/* Tokens, bits and the members of a list of categories come and go; other features are set. */
static const char *action_of(const Model *model, const Edit *edit) {
    const Setting *present = edit->from.value != 0 ? &edit->from : &edit->to;
    uint32 column = keymap_find(&model->vocabulary.index, present->key);
    bool graded = column != MD_NONE && model->vocabulary.scale[column] != 0;

    if ((edit->from.value != 0 && edit->to.value != 0) || present->value != 1 || graded ||
        key_kind(present->key) == KEY_MISSING)
        return "set";
    return present == &edit->to ? "add" : "remove";
}

/* step, feature, feature_index, value, expected, and the score after it. */
static Columns columns_of_step(const Model *model, const Path *path, uint32 index) {
    const Step *step = &path->steps[index];
    Columns columns = {0};

    column_add(&columns, UInt32GetDatum(index + 1), true);
    columns_add_feature(&columns, model, &step->edit.from);
    column_add_value(&columns, &step->edit.from);
    column_add_value(&columns, &step->edit.to);
    column_add_real(&columns, step->after.shown);
    return columns;
}

static void columns_add_action(Columns *columns, const Model *model, const Edit *edit) {
    column_add(columns, CStringGetTextDatum(action_of(model, edit)), true);
    column_add_unseen(columns, model, &edit->from);
}

PG_FUNCTION_INFO_V1(mdrift_explain);
Datum mdrift_explain(PG_FUNCTION_ARGS) {
    Question question;

    call_require_read(fcinfo);
    if (!question_read(&question, fcinfo))
        return (Datum)0;

    const Model *model = question.scorer->model;
    Path path = explain_drift(question.scorer, &question.row, question.class_index);

    for (uint32 i = 0; i < path.count; i++) {
        Columns columns = columns_of_step(model, &path, i);
        double p = drift_p_value(model, path.steps[i].after.shown);

        column_add_class(&columns, model, model->references.class_index[path.target]);
        columns_add_action(&columns, model, &path.steps[i].edit);
        column_add(&columns, BoolGetDatum(p <= model->options.drift_alpha), !isnan(p));
        call_emit_row(fcinfo, &columns);
    }
    return (Datum)0;
}

PG_FUNCTION_INFO_V1(mdrift_counterfactual);
Datum mdrift_counterfactual(PG_FUNCTION_ARGS) {
    Question question;

    call_require_read(fcinfo);
    if (!question_read(&question, fcinfo))
        return (Datum)0;

    const Model *model = question.scorer->model;
    Path path = explain_verdict(question.scorer, &question.row, question.class_index);

    for (uint32 i = 0; i < path.count; i++) {
        Columns columns = columns_of_step(model, &path, i);

        column_add_class(&columns, model, path.steps[i].after.class_index);
        columns_add_action(&columns, model, &path.steps[i].edit);
        call_emit_row(fcinfo, &columns);
    }
    return (Datum)0;
}

PG_FUNCTION_INFO_V1(mdrift_attribute);
Datum mdrift_attribute(PG_FUNCTION_ARGS) {
    Question question;

    if (!question_read(&question, fcinfo))
        return (Datum)0;

    Attribution found = attribute(question.scorer, &question.row, question.class_index);
    Columns baseline = {3, .nulls = {true, true, true}};

    for (uint32 i = 0; i < found.count; i++) {
        Columns columns = {0};

        columns_add_feature(&columns, question.scorer->model, &found.contributions[i].setting);
        column_add_value(&columns, &found.contributions[i].setting);
        column_add(&columns, Float8GetDatum(found.contributions[i].log_odds), true);
        call_emit_row(fcinfo, &columns);
    }
    column_add(&baseline, Float8GetDatum(found.baseline), true);
    call_emit_row(fcinfo, &baseline);
    return (Datum)0;
}

PG_FUNCTION_INFO_V1(mdrift_project);
Datum mdrift_project(PG_FUNCTION_ARGS) {
    Scorer *scorer = call_model(fcinfo);
    float place[PROJECTION_AXES];
    Columns columns = {0};

    project(place, scorer, call_features(fcinfo, scorer->model));
    for (int a = 0; a < PROJECTION_AXES; a++)
        column_add_real(&columns, place[a]);
    return call_return_row(fcinfo, &columns);
}
