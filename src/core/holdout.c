/*
 * Choosing the vectors that calibrate a model and never train it.
 *
 * The first training draws them at random among the vectors that occur least often: those are what
 * a vector never seen before is like, and withholding one that stands for hundreds of rows would
 * cost the model dearly. A warm start keeps the same ones, since labels added
 * later were picked for being hard and would make every ordinary row look typical. Only when most
 * of them are gone does it draw again, among the vectors that no earlier version trained on.
 */
#include "core/arrays.h"
#include "core/dataset.h"
#include "core/fingerprint.h"

#define HELD_OUT_SHARE 0.2

/* The fewest with which p can reach 0.05. */
#define USEFUL_COUNT 19

typedef struct Holdout {
    const Dataset *dataset;
    Ranked *order;      /* the examples in the order of the draw, those of one vector together */
    bool *held_out;     /* by vector */
    uint32_t *training; /* examples that each class has left */
    History *history;
} Holdout;

/* Hold out the vector of the examples order[first..end), unless a class would have none left. */
static void try_vector(Holdout *holdout, uint32_t first, uint32_t end) {
    const Example *examples = holdout->dataset->examples;
    const Example *example = &examples[holdout->order[first].index];

    for (uint32_t i = first; i < end; i++)
        if (holdout->training[examples[holdout->order[i].index].class_index] == 1)
            return;
    for (uint32_t i = first; i < end; i++)
        holdout->training[examples[holdout->order[i].index].class_index]--;
    holdout->held_out[example->vector] = true;
    holdout->history->held_out[holdout->history->held_out_count++] = example->fingerprint;
}

static void draw(Holdout *holdout, const bool *eligible, uint32_t target) {
    const Dataset *dataset = holdout->dataset;
    uint32_t end;

    for (uint32_t i = 0; i < dataset->count && holdout->history->held_out_count < target; i = end) {
        uint32_t vector = dataset->examples[holdout->order[i].index].vector;

        for (end = i + 1; end < dataset->count; end++)
            if (dataset->examples[holdout->order[end].index].vector != vector)
                break;
        if (eligible[vector] && !holdout->held_out[vector])
            try_vector(holdout, i, end);
    }
}

/* A vector whose label changed goes to training, so that the correction is learned. */
static void keep_earlier(Holdout *holdout, const History *start, uint32_t most) {
    const Dataset *dataset = holdout->dataset;
    const Example *end = dataset->examples + dataset->count;
    KeyMap earlier = history_index(start->held_out, start->held_out_count);
    bool *eligible = MD_NEW(bool, dataset->corpus->vector_index.count);

    for (const Example *e = dataset->examples; e < end; e++)
        eligible[e->vector] = keymap_find(&earlier, e->fingerprint) != MD_NONE;
    for (const Example *e = dataset->examples; e < end; e++)
        eligible[e->vector] &= e->age != 0;
    draw(holdout, eligible, most);
}

static void draw_fresh(Holdout *holdout, const History *start, uint32_t most) {
    const Corpus *corpus = holdout->dataset->corpus;
    bool *eligible = MD_NEW(bool, corpus->vector_index.count);
    uint32_t fresh = 0;

    for (size_t v = 0; v < corpus->vector_index.count; v++) {
        eligible[v] = corpus->vectors[v].labelled &&
                      (!start || !history_has(start, corpus->vectors[v].fingerprint));
        fresh += eligible[v];
    }

    uint32_t target = holdout->history->held_out_count + (uint32_t)(HELD_OUT_SHARE * fresh);

    if (target >= USEFUL_COUNT)
        draw(holdout, eligible, MD_MIN(target, most));
}

/* A small rate needs enough rows to be measured: about ten beyond its cut. */
static uint32_t most_wanted(const Options *options) {
    double rate = options->target_fpr > 0 ? MD_MIN(options->target_fpr, options->drift_alpha)
                                          : options->drift_alpha;

    if (option_given(options, "calibration_rows"))
        return options->calibration_rows;
    return (uint32_t)MD_CLAMP(10 / rate, options->calibration_rows, 1e6);
}

static void rank_examples(Holdout *holdout) {
    const Dataset *dataset = holdout->dataset;
    const Corpus *corpus = dataset->corpus;
    uint64_t *rows = MD_NEW(uint64_t, corpus->vector_index.count);

    for (uint32_t i = 0; i < dataset->count; i++) {
        rows[dataset->examples[i].vector] += dataset->examples[i].rows;
        holdout->training[dataset->examples[i].class_index]++;
    }
    for (uint32_t i = 0; i < dataset->count; i++) {
        const Example *e = &dataset->examples[i];

        holdout->order[i] =
            (Ranked){rows[e->vector], fingerprint_of_pair(corpus->options.seed, e->fingerprint), i};
    }
    sort_ranked(holdout->order, dataset->count);
    md_free(rows);
}

bool *holdout_choose(History *history, const Dataset *dataset, const History *start) {
    const Corpus *corpus = dataset->corpus;
    uint32_t most = most_wanted(&corpus->options);
    Holdout holdout = {dataset, MD_NEW(Ranked, dataset->count),
                       MD_NEW(bool, corpus->vector_index.count),
                       MD_NEW(uint32_t, class_count(dataset->classes)), history};

    history->held_out = MD_NEW(uint64_t, MD_MIN(most, dataset->count));
    rank_examples(&holdout);
    if (start)
        keep_earlier(&holdout, start, most);
    if (!start || history->held_out_count < MD_MAX(start->held_out_peak / 2, USEFUL_COUNT))
        draw_fresh(&holdout, start, most);
    history->held_out_peak = MD_MAX(history->held_out_count, start ? start->held_out_peak : 0);
    sort_keys(history->held_out, history->held_out_count);
    md_free(holdout.order);
    return holdout.held_out;
}
