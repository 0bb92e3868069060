/* The stored form of a model, part by part. docs/format.md describes it. */
#include <math.h>

#include "core/model.h"

static void network_codec(Codec *codec, Model *model) {
    uint32_t columns = model->vocabulary.count;
    uint32_t classes = class_count(&model->classes);

    stack_codec(codec, &model->encoder, columns);
    codec_require(codec, (model->encoder.depth == 0) == (model->options.method == METHOD_TREES),
                  "encoder");
    stack_codec(codec, &model->head, embedding_width(model));
    stack_codec(codec, &model->decoder, embedding_width(model));
    stack_codec(codec, &model->calibrated, columns);

    uint32_t outputs = stack_outputs(&model->head);

    codec_require(codec,
                  outputs == 0 || outputs == classes || outputs == first_family(&model->classes),
                  "head");
    codec_require(codec, model->decoder.depth == 0 || stack_outputs(&model->decoder) == columns,
                  "decoder");
    codec_require(codec,
                  model->options.method != METHOD_DREAM ||
                      (outputs == classes && model->decoder.depth > 0),
                  "network");
    CODEC_VALUE(codec, model->curve.steps);
    codec_count(codec, &model->curve.count, MAX_CURVE_POINTS, "loss curve");
    codec_floats(codec, &model->curve.loss, model->curve.count, "loss curve");
}

static void centroids_codec(Codec *codec, Centroids *centroids, size_t classes, size_t width) {
    if (width == 0)
        return;
    codec_floats(codec, &centroids->centre, classes * width, "centroids");
    codec_floats(codec, &centroids->median, classes, "centroids");
    codec_floats(codec, &centroids->spread, classes, "centroids");
    codec_finite(codec, &centroids->sharpness, "centroids");
}

static void references_codec(Codec *codec, References *references, const Model *model) {
    bool graded = references->value != NULL;

    CODEC_VALUE(codec, references->count);
    codec_require(codec, references->count > 0, "reference rows");
    codec_offsets(codec, &references->start, references->count, "reference rows");

    uint32_t entries = references->start[references->count];
    int ascending = 1;

    codec_indexes(codec, &references->column, entries, model->vocabulary.count, "reference rows");
    for (uint32_t r = 0; r < references->count; r++)
        for (size_t i = (size_t)references->start[r] + 1; i < references->start[r + 1]; i++)
            ascending &= references->column[i - 1] < references->column[i];
    codec_require(codec, ascending, "reference rows");
    codec_flag(codec, &graded);
    if (graded)
        CODEC_ARRAY(codec, references->value, entries);
    codec_indexes(codec, &references->class_index, references->count, class_count(&model->classes),
                  "reference rows");
    CODEC_ARRAY(codec, references->fingerprint, references->count);
    codec_floats(codec, &references->rows, references->count, "reference rows");
    if (model_is_published(model))
        codec_floats(codec, &references->embedding,
                     (size_t)references->count * embedding_width(model), "reference rows");
}

static void calibration_codec(Codec *codec, Calibration *calibration, uint32_t sides) {
    CODEC_VALUE(codec, calibration->drift_count);
    codec_floats(codec, &calibration->drift, calibration->drift_count, "calibration");
    codec_offsets(codec, &calibration->side_start, sides, "calibration");
    codec_floats(codec, &calibration->nonconformity, calibration->side_start[sides], "calibration");
}

void model_codec(Codec *codec, Model *model) {
    Classes *classes = &model->classes;

    options_codec(codec, &model->options);
    CODEC_VALUE(codec, model->distinct_rows);
    classes_codec(codec, classes);
    vocabulary_codec(codec, &model->vocabulary);
    history_codec(codec, &model->history);
    network_codec(codec, model);
    forest_codec(codec, &model->verdict_trees, model->vocabulary.count, 1);
    CODEC_VALUE(codec, model->base);
    codec_require(codec, model->base.trees <= model->verdict_trees.tree_count, "trees");
    forest_codec(codec, &model->family_trees, model->vocabulary.count, family_count(classes));
    for (Voice voice = 0; model_blends(model) && voice < VOICE_COUNT; voice++)
        codec_finite(codec, &model->blend[voice], "blend");
    centroids_codec(codec, &model->centroids, class_count(classes), embedding_width(model));
    references_codec(codec, &model->references, model);
    calibration_codec(codec, &model->calibration, side_count(classes));
    if (model->options.method == METHOD_NOVELTY) {
        codec_finite(codec, &model->novelty_cut, "cut");
        codec_require(codec, model->novelty_cut >= 0, "cut");
    }

    uint32_t names = model->options.feature_names.count;

    codec_require(codec, names == 0 || names == model->vocabulary.width, "feature names");
    codec_require(codec, !codec->reading || codec->at == codec->size, "length");
}
