/* A model's description. It shows no training row. */
#include "postgres.h"

#include "core/conformal.h"
#include "core/logits.h"
#include "pg/call.h"
#include "pg/options_json.h"

static void describe_sizes(JsonWriter *writer, const Model *model) {
    double rows = 0;

    for (uint32 c = 0; c < class_count(&model->classes); c++)
        rows += (double)model->classes.rows[c];
    json_open(writer, "sizes", '{');
    json_number(writer, "rows", rows);
    json_number(writer, "distinct_rows", (double)model->distinct_rows);
    json_number(writer, "width", model->vocabulary.named ? NAN : (double)model->vocabulary.width);
    json_number(writer, "features", model->vocabulary.count);
    json_number(writer, "embedding", embedding_width(model));
    json_number(writer, "parameters",
                (double)(stack_parameters(&model->encoder) + stack_parameters(&model->head) +
                         stack_parameters(&model->decoder)));
    json_number(writer, "trees",
                (double)model->verdict_trees.tree_count + model->family_trees.tree_count);
    json_number(writer, "reference_rows", model->references.count);
    json_close(writer, '}');
}

static void describe_classes(JsonWriter *writer, const Classes *classes) {
    json_open(writer, "classes", '[');
    for (uint32 c = 0; c < class_count(classes); c++) {
        json_open(writer, NULL, '{');
        json_string(writer, "family",
                    class_is_unknown(classes, c) ? NULL : string_at(&classes->name, c));
        if (classes->hierarchical)
            json_bool(writer, "malicious", !class_is_benign(classes, c));
        json_number(writer, "rows", (double)classes->rows[c]);
        json_close(writer, '}');
    }
    json_close(writer, ']');
}

static void describe_calibration(JsonWriter *writer, const Model *model) {
    json_open(writer, "calibration", '{');
    json_number(writer, "rows", model->calibration.drift_count);
    json_number(writer, "drift_alpha", model->options.drift_alpha);
    json_real(writer, "drift_cut", drift_cut(model));
    if (model->classes.hierarchical)
        json_real(writer, "threshold", (float)sigmoid(verdict_cut(model)));
    json_close(writer, '}');
}

PG_FUNCTION_INFO_V1(mdrift_describe);
Datum mdrift_describe(PG_FUNCTION_ARGS) {
    const Model *model = call_model(fcinfo)->model;
    JsonWriter writer = {0};

    json_open(&writer, NULL, '{');
    json_string(&writer, "method", method_names[model->options.method]);
    json_bool(&writer, "hierarchical", model->classes.hierarchical);
    json_string(&writer, "features", model->vocabulary.named ? "named" : "positional");
    json_number(&writer, "warm_starts", model->history.generation);
    json_number(&writer, "steps", (double)model->curve.steps);
    json_open(&writer, "options", '{');
    options_to_json(&writer, &model->options);
    json_close(&writer, '}');
    describe_sizes(&writer, model);
    describe_classes(&writer, &model->classes);
    json_open(&writer, "loss_curve", '[');
    for (uint32 i = 0; i < model->curve.count; i++)
        json_real(&writer, NULL, model->curve.loss[i]);
    json_close(&writer, ']');
    describe_calibration(&writer, model);
    json_close(&writer, '}');
    return json_finish(&writer);
}
