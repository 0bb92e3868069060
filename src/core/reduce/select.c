/* Keeping each field's most telling columns. */
#include "core/arrays.h"
#include "core/reduce/importance.h"
#include "core/reduce/reduce.h"

/* Trees choose among at least this many columns, which information gain picks far more cheaply. */
#define TREE_SHORTLIST 5000

/* Information gain decides among the columns that no tree uses. */
static void keep_best(Model *model, Dataset *dataset, uint32_t most, bool by_trees) {
    Vocabulary *vocabulary = &model->vocabulary;
    uint32_t count = vocabulary->count;
    double *information = MD_NEW(double, count);
    double *importance = MD_NEW(double, count);
    Ranked *order = MD_NEW(Ranked, count);
    Fate *fate = MD_NEW(Fate, count);
    uint32_t kept[MAX_FIELDS + 1] = {0};

    dataset_encode(dataset, vocabulary);
    information_gain(information, dataset);
    if (by_trees)
        tree_importance(importance, dataset, model);
    for (uint32_t column = 0; column < count; column++)
        order[column] = (Ranked){rank_of_float((float)-importance[column]),
                                 rank_of_float((float)-information[column]), column};
    sort_ranked(order, count);
    for (uint32_t i = 0; i < count; i++) {
        uint32_t field = field_of(&vocabulary->reduction.fields, order[i].index);

        if (field < vocabulary->reduction.fields.count && kept[field]++ >= most)
            fate[order[i].index] = FATE_IGNORE;
    }
    columns_rebuild(vocabulary, fate);
}

void select_columns(Model *model, Dataset *dataset) {
    uint32_t by_information = model->options.top_information_gain;
    uint32_t by_trees = model->options.top_tree_importance;

    if (by_information == 0 && by_trees > 0)
        by_information = MD_MAX(TREE_SHORTLIST, 2 * by_trees);
    if (by_information > 0)
        keep_best(model, dataset, by_information, false);
    if (by_trees > 0)
        keep_best(model, dataset, by_trees, true);
}
