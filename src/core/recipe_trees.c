/* The forests of the methods: which rows they learn from, and how many trees they get. */
#include <math.h>

#include "core/boost.h"
#include "core/recipe.h"

/* Each round grows a tree for every family, so many families get fewer and bolder rounds. */
#define FAMILY_TREES_PER_ROUND 12
#define MIN_FAMILY_ROUNDS 4
#define MAX_FAMILY_RATE 0.5

/* Each tree tells one family from the rest, which takes fewer questions than a verdict does. */
#define FAMILIES_ONLY_DEPTH 4

/* With more families than this, trees for each cost too much; neighbours name the family. */
#define MAX_TREE_FAMILIES 256

/* Wide rows are fewer by default: XGBoost takes about 3 GB for this many values. */
#define DEFAULT_TREE_VALUES 100000000

static uint32_t most_tree_rows(const Options *options, const Dataset *dataset) {
    uint64_t mean_length = dataset->training_entries / dataset->training_count + 1;

    if (option_given(options, "tree_rows"))
        return options->tree_rows;
    return (uint32_t)MD_MIN(options->tree_rows, DEFAULT_TREE_VALUES / mean_length);
}

/* A tree that sees half of a handful of features mostly misses the ones that matter. */
#define LEAST_TREE_COLUMNS 8.0

static double column_share(const Options *options, const Dataset *dataset) {
    if (option_given(options, "tree_columns"))
        return options->tree_columns;
    return MD_CLAMP(LEAST_TREE_COLUMNS / dataset->columns, options->tree_columns, 1);
}

static BoostProblem problem_of(const Model *model, const Dataset *dataset, uint32_t outputs) {
    const Options *options = &model->options;
    Rng rng = model_stream(model, STREAM_TREES);

    return (BoostProblem){.rows = MD_NEW(BoostRow, dataset->training_count),
                          .most_rows = most_tree_rows(options, dataset),
                          .columns = dataset->columns,
                          .outputs = outputs,
                          .rounds = options->trees,
                          .depth = options->tree_depth,
                          .rate = options->tree_rate,
                          .column_share = column_share(options, dataset),
                          .seed = (uint32_t)rng_below(&rng, INT32_MAX),
                          .threads = options->threads};
}

static void train_families(Model *model, const Dataset *dataset) {
    if (!model->classes.hierarchical && !option_given(&model->options, "tree_depth"))
        model->options.tree_depth = FAMILIES_ONLY_DEPTH;

    uint32_t first = first_family(&model->classes);
    BoostProblem problem = problem_of(model, dataset, family_count(&model->classes));
    uint32_t affordable = problem.rounds * FAMILY_TREES_PER_ROUND / problem.outputs;

    if (affordable < problem.rounds && !option_given(&model->options, "trees")) {
        affordable = MD_MAX(affordable, MIN_FAMILY_ROUNDS);
        problem.rate =
            fmax(problem.rate, fmin(problem.rate * problem.rounds / affordable, MAX_FAMILY_RATE));
        problem.rounds = affordable;
    }
    for (const Example *e = dataset->examples; e < dataset->examples + dataset->training_count; e++)
        if (e->class_index >= first)
            problem.rows[problem.count++] =
                (BoostRow){&e->row, e->class_index - first, e->weight, 0};
    branches_add_partial_rows(&problem, &dataset->branches);
    boost_train(&model->family_trees, &problem);
}

void recipe_train_trees(Model *model, Dataset *dataset, const Model *start) {
    uint32_t families = family_count(&model->classes);
    bool hierarchical = model->classes.hierarchical;

    if (hierarchical) {
        BoostProblem problem = problem_of(model, dataset, 1);

        recipe_train_verdict(model, dataset, start, &problem);
    }

    /* Where the verdict is the point, the head of `auto` names the family alone. */
    if (families > 1 && families <= MAX_TREE_FAMILIES && !(hierarchical && model->head.depth > 0))
        train_families(model, dataset);
}
