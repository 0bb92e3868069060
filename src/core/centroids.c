/* Each class's centre in the embedding, and how far its rows lie from it. */
#include "core/fit.h"
#include "core/kernels.h"
#include "core/logits.h"
#include "core/scorer.h"

/* More rows than this do not move a class's centre or its quantiles. */
#define MAX_ROWS_PER_CLASS 4096

#define MAD_TO_SIGMA 1.4826f

/* The least spread, as a share of the margin: a family of identical rows has none of its own. */
#define LEAST_SPREAD 1e-3f

#define SHARPNESS_ROWS 1000

typedef struct Weighted {
    float *value;
    double *weight;
    uint32_t count;
    double total;
} Weighted;

/* The least value at which half of the weight is reached. */
static float weighted_median(const Weighted *set, Ranked *order) {
    double reached = 0;
    uint32_t at = 0;

    for (uint32_t i = 0; i < set->count; i++)
        order[i] = (Ranked){.major = rank_of_float(set->value[i]), .index = i};
    sort_ranked(order, set->count);
    while (at + 1 < set->count && (reached += set->weight[order[at].index]) < set->total / 2)
        at++;
    return set->value[order[at].index];
}

static void learn_class(Model *model, uint32_t c, const Example *examples, Weighted *set,
                        float *embeddings, Ranked *order) {
    size_t width = embedding_width(model);
    Centroids *centroids = &model->centroids;
    float *centre = centroids->centre + c * width;

    set->total = 0;
    for (uint32_t i = 0; i < set->count; i++)
        set->total += set->weight[i] = examples[i].weight;
    for (uint32_t i = 0; i < set->count; i++)
        kernels->add_scaled(centre, embeddings + i * width, (float)(set->weight[i] / set->total),
                            width);
    for (uint32_t i = 0; i < set->count; i++)
        set->value[i] = sqrtf(kernels->squared_distance(embeddings + i * width, centre, width));
    require_converged(set->value, set->count, "an embedding");
    centroids->median[c] = weighted_median(set, order);
    for (uint32_t i = 0; i < set->count; i++)
        set->value[i] = fabsf(set->value[i] - centroids->median[c]);
    centroids->spread[c] = fmaxf(MAD_TO_SIGMA * weighted_median(set, order),
                                 LEAST_SPREAD * (float)model->options.margin);
}

/* The sharpness under which rows are likeliest to be of their class: held-out rows, if any. */
static float choose_sharpness(const Model *model, Dataset *dataset) {
    uint32_t classes = class_count(&model->classes);
    uint32_t first = dataset->count > dataset->training_count ? dataset->training_count : 0;
    uint32_t stride = (dataset->count - first) / SHARPNESS_ROWS + 1;
    Scorer *scorer = scorer_create(model);
    float *logits = MD_NEW(float, classes);
    float likelihood[16] = {0};
    float sharpness[MD_LENGTH(likelihood)];

    for (uint32_t s = 0; s < MD_LENGTH(sharpness); s++)
        sharpness[s] = powf(1.4f, (float)s) / (float)model->options.margin;
    for (uint32_t i = first; i < dataset->count; i += stride) {
        md_check_interrupts();
        scorer_load_sample(scorer, dataset_sample(dataset, &dataset->examples[i]));

        const float *distance = scorer_centroid_distances(scorer);

        for (uint32_t s = 0; s < MD_LENGTH(sharpness); s++) {
            for (uint32_t c = 0; c < classes; c++)
                logits[c] = -sharpness[s] * distance[c];
            likelihood[s] += logits[dataset->examples[i].class_index];
            likelihood[s] -= (float)softmax(logits, logits, classes);
        }
    }
    return sharpness[index_of_largest(likelihood, MD_LENGTH(likelihood))];
}

void centroids_learn(Model *model, Dataset *dataset) {
    uint32_t classes = class_count(&model->classes);
    size_t width = embedding_width(model);
    uint32_t most = MD_MIN(dataset->training_count, MAX_ROWS_PER_CLASS);
    StackScratch scratch = stack_scratch_make(&model->encoder);
    float *embeddings = MD_NEW(float, most *width);
    Ranked *order = MD_NEW(Ranked, most);
    Weighted set = {.value = MD_NEW(float, most), .weight = MD_NEW(double, most)};
    const Example *e = dataset->examples;

    model->centroids = (Centroids){.centre = MD_NEW(float, classes *width),
                                   .median = MD_NEW(float, classes),
                                   .spread = MD_NEW(float, classes)};
    for (uint32_t c = 0; c < classes; c++) {
        const Example *first = e;

        /* A class's examples are in the order of their fingerprints: its first are a fair sample.
         */
        for (set.count = 0; e < dataset->examples + dataset->training_count && e->class_index == c;
             e++)
            if (set.count < most) {
                md_progress("centroids", c, classes);
                stack_apply(embeddings + set.count++ * width, &model->encoder, &e->row, &scratch);
            }
        learn_class(model, c, first, &set, embeddings, order);
    }
    if (model_is_published(model))
        model->centroids.sharpness = choose_sharpness(model, dataset);
}
