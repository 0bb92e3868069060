/* Training from start to finish. */
#include "core/fit.h"

#include "core/adapt/adapt.h"
#include "core/adapt/novelty.h"
#include "core/adapt/replay.h"
#include "core/blend.h"
#include "core/conformal.h"
#include "core/recipe.h"

void model_require_continues(const Model *start, const Corpus *corpus) {
    RawRow shape = {.named = corpus->named, .width = corpus->width};

    raw_row_require_shape(&shape, start->vocabulary.named, start->vocabulary.width, "the model's");
    if (start->classes.hierarchical != corpus->hierarchical)
        md_raise(FAULT_DATA, "Give the same label columns as before, or train a new model.",
                 "a model %s cannot continue as one %s",
                 corpus->hierarchical ? "of families only" : "with verdicts",
                 corpus->hierarchical ? "with verdicts" : "of families only");
}

static void check_feature_names(const Corpus *corpus) {
    uint32_t names = corpus->options.feature_names.count;

    if (names > 0 && corpus->named)
        md_raise(FAULT_OPTION, "Named features bring their own names.",
                 "option \"feature_names\" is for positional features");
    if (names > 0 && names != corpus->width)
        md_raise(FAULT_OPTION, "Give one name for each position.",
                 "option \"feature_names\" has %u names for %u features", names, corpus->width);
}

/* What was measured on the held-out rows stands. */
static void finish_on_all_rows(Model *model, Dataset *dataset, Finish finish) {
    float sharpness = model->centroids.sharpness;

    dataset_hold_none_out(dataset, &model->vocabulary);
    recipe_finish_network(model, dataset, finish);
    centroids_learn(model, dataset);
    model->centroids.sharpness = sharpness;
    references_choose(model, dataset);
}

Model *model_fit(const Corpus *corpus, const Model *start) {
    Model *model = MD_NEW(Model, 1);

    check_feature_names(corpus);
    if (start)
        model_require_continues(start, corpus);
    model->options = corpus->options;
    for (size_t v = 0; v < corpus->vector_index.count; v++)
        model->distinct_rows += corpus->vectors[v].labelled;

    Dataset *dataset = dataset_prepare(model, corpus, start);
    Finish finish = {0};

    recipe_weigh(dataset, &model->options);
    if (model->options.method != METHOD_TREES) {
        finish = recipe_train_network(model, dataset, start);
        centroids_learn(model, dataset);
    }
    if (!model_is_published(model))
        recipe_train_trees(model, dataset, start);
    references_choose(model, dataset);
    if (model_blends(model))
        blend_learn(model, dataset);
    if (dataset->unlabelled_count > 0)
        adapt_model(model, dataset);
    if (model->options.replay)
        replay_generate(model, dataset, start);
    if (model->options.method == METHOD_NOVELTY)
        novelty_learn_cut(model, dataset);
    calibration_learn(model, dataset);
    verdict_cut_require(model);
    if (finish.epochs > 0)
        finish_on_all_rows(model, dataset, finish);
    return model;
}
