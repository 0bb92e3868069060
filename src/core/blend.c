#include "core/blend.h"

#include "core/logits.h"

/* Distances below this all say the same: the row is as good as a copy. */
#define SMALL_DISTANCE 0.01f

#define MOST_ROWS 2000
#define SWEEPS 40

/*
 * A normal prior for each weight, which decides where few held-out rows are in doubt. It also keeps
 * the weights from following those rows closely, as they go on to calibrate credibility.
 */
static const struct {
    float mean, spread;
} priors[VOICE_COUNT] = {
    [VOICE_TREES] = {0.5f, 0.1f}, [VOICE_HEAD] = {0.1f, 0.1f}, [VOICE_NEAREST] = {1.5f, 0.4f}};

/* out[classes] */
static void hear(float *out, Scorer *scorer, Voice voice) {
    const Model *model = scorer->model;
    uint32_t classes = class_count(&model->classes);

    if (voice == VOICE_TREES)
        scorer_forest(out, scorer, &model->family_trees);
    else if (voice == VOICE_NEAREST) {
        scorer_class_nearest(out, scorer);
        for (uint32_t c = 0; c < classes; c++)
            out[c] = -logf(fmaxf(out[c], 0) + SMALL_DISTANCE);
    } else if (stack_outputs(&model->head) == classes)
        memcpy(out, scorer_head(scorer), classes * sizeof(float));
    else
        memset(out, 0, classes * sizeof(float));
}

void blend_logits(float *out, Scorer *scorer) {
    const Model *model = scorer->model;
    uint32_t classes = class_count(&model->classes);

    memset(out, 0, classes * sizeof(float));
    for (Voice voice = 0; voice < VOICE_COUNT; voice++) {
        hear(scorer->class_scratch, scorer, voice);
        for (uint32_t c = 0; c < classes; c++)
            out[c] += model->blend[voice] * scorer->class_scratch[c];
    }
}

typedef struct Hearing {
    size_t rows;
    size_t classes;
    uint32_t *truth;    /* [rows] */
    float *said;        /* [rows][voices][classes] */
    float *probability; /* [classes] working space */
} Hearing;

/* Newton's step for one weight on the log loss and the prior, kept short to be safe. */
static double step_for(const Hearing *hearing, const float *weights, Voice voice) {
    size_t classes = hearing->classes;
    float *p = hearing->probability;
    double spread = priors[voice].spread;
    double curvature = 1 / (spread * spread);
    double slope = (weights[voice] - priors[voice].mean) * curvature;

    md_check_interrupts();
    for (size_t r = 0; r < hearing->rows; r++) {
        const float *said = hearing->said + r * VOICE_COUNT * classes;
        const float *own = said + voice * classes;
        double mean = 0;

        memset(p, 0, classes * sizeof(float));
        for (size_t v = 0; v < VOICE_COUNT; v++)
            for (size_t c = 0; c < classes; c++)
                p[c] += weights[v] * said[v * classes + c];
        softmax(p, p, (uint32_t)classes);
        for (size_t c = 0; c < classes; c++)
            mean += p[c] * own[c];
        for (size_t c = 0; c < classes; c++)
            curvature += p[c] * (own[c] - mean) * (own[c] - mean);
        slope += mean - own[hearing->truth[r]];
    }
    return fmax(fmin(-slope / curvature, spread / 2), -spread / 2);
}

void blend_learn(Model *model, Dataset *dataset) {
    size_t held_out = dataset->count - dataset->training_count;
    size_t rows = MD_MIN(held_out, MOST_ROWS);
    size_t classes = class_count(&model->classes);
    Hearing hearing = {rows, classes, MD_NEW(uint32_t, rows),
                       MD_NEW(float, (rows * classes) * VOICE_COUNT), MD_NEW(float, classes)};
    Scorer *scorer = scorer_create(model);

    for (size_t r = 0; r < rows; r++) {
        const Example *e = &dataset->examples[dataset->training_count + r * held_out / rows];

        md_progress("blend", r, rows);
        scorer_load_sample(scorer, dataset_sample(dataset, e));
        scorer_leave_out(scorer, e->fingerprint);
        hearing.truth[r] = e->class_index;
        for (Voice voice = 0; voice < VOICE_COUNT; voice++)
            hear(hearing.said + (r * VOICE_COUNT + voice) * classes, scorer, voice);
    }
    for (Voice voice = 0; voice < VOICE_COUNT; voice++)
        model->blend[voice] = priors[voice].mean;
    for (uint32_t i = 0; i < SWEEPS * VOICE_COUNT; i++) {
        Voice voice = i % VOICE_COUNT;
        double weight = model->blend[voice] + step_for(&hearing, model->blend, voice);

        model->blend[voice] = (float)fmax(weight, 0);
    }
}
