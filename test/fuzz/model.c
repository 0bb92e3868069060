/* Whatever decodes as a model must be safe to score and to explain. */
#include <string.h>

#include "core/adapt/behaviours.h"
#include "core/adapt/evasion.h"
#include "core/conformal.h"
#include "core/explain/explain.h"
#include "core/explain/projection.h"
#include "fuzz.h"

#define ROW_FEATURES 6

/* Some of the features that the model knows, as far as a reader could have given them. */
static RawRow row_for(const Vocabulary *vocabulary) {
    RawRow row = {.named = vocabulary->named, .width = vocabulary->width};

    raw_row_reserve(&row, ROW_FEATURES);
    for (uint32_t c = 0; c < vocabulary->count && row.count < ROW_FEATURES; c += 2) {
        uint64_t key = vocabulary->key[c];

        if (key_kind(key) == KEY_COMPONENT || (!row.named && key_identity(key) >= row.width))
            continue;
        if (row.named)
            row.name[row.count] =
                (FeatureName){span_at(&vocabulary->name, c), span_at(&vocabulary->category, c)};
        row.key[row.count] = key;
        row.value[row.count++] = key_kind(key) == KEY_NUMBER ? (float)c + 1 : 1;
    }
    raw_row_normalise(&row);
    return row;
}

static void name_class(const Model *model, uint32_t class_index) {
    volatile size_t length = strlen(string_at(&model->classes.name, class_index));

    (void)length;
}

void fuzz(Codec *input) {
    Model *model = MD_NEW(Model, 1);

    model_codec(input, model);

    Scorer *scorer = scorer_create(model);
    RawRow row = row_for(&model->vocabulary);
    float place[PROJECTION_AXES];

    scorer_load(scorer, &row);

    Drift drift = scorer_drift(scorer);

    name_class(model, drift.nearest_class);
    name_class(model, scorer_predict(scorer).class_index);
    drift_p_value(model, drift.value);
    drift_cut(model);
    scorer_credibility(scorer);
    scorer_pseudo_loss(scorer);
    scorer_class_distances(MD_NEW(float, class_count(&model->classes)), scorer);
    project(place, scorer, &row);
    attribute(scorer, &row, MD_NONE);
    explain_drift(scorer, &row, MD_NONE);
    explain_verdict(scorer, &row, MD_NONE);
    scorer_load(scorer, &row);
    scorer_behaviours(scorer);
    scorer_evasion(scorer);
}
