/*
 * Verdicts and families. The logits of a head and of a forest are averaged; a model that has
 * neither for a question answers it by the distances to its classes.
 */
#include <string.h>

#include "core/adapt/novelty.h"
#include "core/blend.h"
#include "core/conformal.h"
#include "core/logits.h"

/* Logits for each unit of distance to the nearest reference row of a class. */
#define REFERENCE_SHARPNESS 20.0f

/* Neighbours have a say in verdicts whose logit is within this of zero. */
#define VOTE_REACH 4.0f

/* The weight of abstaining: that of one neighbour at a distance of 0.2. */
#define VOTE_PRIOR 0.02f

/* out[classes] */
static void distance_logits(float *out, Scorer *scorer) {
    const Model *model = scorer->model;
    float sharpness = model->encoder.depth > 0 ? model->centroids.sharpness : REFERENCE_SHARPNESS;

    scorer_class_distances(out, scorer);
    for (uint32_t c = 0; c < class_count(&model->classes); c++)
        out[c] *= -sharpness;
}

/* From -1 where the close reference rows are benign, through 0 with none, to 1 for malware. */
static float neighbor_vote(Scorer *scorer) {
    const Nearest *nearest = scorer_nearest(scorer);
    float balance = 0;
    float total = VOTE_PRIOR;

    for (const Neighbor *n = nearest->neighbor; n < nearest->neighbor + nearest->count; n++) {
        float weight = expf(-REFERENCE_SHARPNESS * n->distance);

        balance += scorer->model->references.class_index[n->reference] > 0 ? weight : -weight;
        total += weight;
    }
    return balance / total;
}

/* The vote fades as the logit grows, so most rows need no search, and their order is kept. */
static float consult_neighbors(Scorer *scorer, float logit) {
    float doubt = 1 - logit * logit / (VOTE_REACH * VOTE_REACH);

    return doubt > 0 ? logit + VOTE_REACH / 2 * doubt * neighbor_vote(scorer) : logit;
}

static float compute_logit(Scorer *scorer) {
    const Model *model = scorer->model;
    float *logits = scorer->class_scratch;

    if (model->options.method == METHOD_NOVELTY)
        return novelty_logit(scorer);
    if (model->verdict_trees.tree_count > 0) {
        scorer_forest(logits, scorer, &model->verdict_trees);
        if (model->head.depth == 0)
            return logits[0];
        return consult_neighbors(scorer, (logits[0] + scorer_head(scorer)[0]) / 2);
    }
    if (model->head.depth > 0)
        return scorer_head(scorer)[0];
    distance_logits(logits, scorer);
    return (float)softmax(logits + 1, logits + 1, family_count(&model->classes)) - logits[0];
}

float scorer_logit(Scorer *scorer) {
    if (!(scorer->have & HAVE_LOGIT))
        scorer->logit = compute_logit(scorer);
    scorer->have |= HAVE_LOGIT;
    return scorer->logit;
}

static void family_logits(float *out, Scorer *scorer) {
    const Model *model = scorer->model;
    uint32_t first = first_family(&model->classes);
    uint32_t classes = class_count(&model->classes);
    const float *head = stack_outputs(&model->head) == classes ? scorer_head(scorer) : NULL;

    if (model_blends(model))
        blend_logits(out, scorer);
    else if (model->family_trees.tree_count > 0) {
        scorer_forest(out + first, scorer, &model->family_trees);
        for (uint32_t c = first; head && c < classes; c++)
            out[c] = (out[c] + head[c]) / 2;
    } else if (head)
        memcpy(out, head, classes * sizeof(float));
    else if (classes - first > 1)
        distance_logits(out, scorer);
}

const Families *scorer_families(Scorer *scorer) {
    Families *families = &scorer->families;
    uint32_t first = first_family(&scorer->model->classes);
    uint32_t count = family_count(&scorer->model->classes);

    if (scorer->have & HAVE_FAMILIES)
        return families;
    family_logits(families->logit, scorer);
    softmax(families->probability + first, families->logit + first, count);

    const float *logit = families->logit;
    uint32_t best = first;
    uint32_t second = first + (count > 1);

    for (uint32_t c = first + 1; c < first + count; c++)
        if (logit[c] > logit[best]) {
            second = best;
            best = c;
        } else if (logit[c] > logit[second])
            second = c;
    families->best = best;
    families->second = second;
    scorer->have |= HAVE_FAMILIES;
    return families;
}

float scorer_class_probability(Scorer *scorer, uint32_t class_index) {
    const Classes *classes = &scorer->model->classes;

    if (class_is_benign(classes, class_index))
        return (float)sigmoid(-scorer_logit(scorer));
    return scorer_families(scorer)->probability[class_index] *
           (classes->hierarchical ? (float)sigmoid(scorer_logit(scorer)) : 1);
}

uint32_t scorer_side(Scorer *scorer) {
    if (scorer->model->classes.hierarchical)
        return scorer_logit(scorer) > verdict_cut(scorer->model);
    return scorer_families(scorer)->best;
}

Prediction scorer_predict(Scorer *scorer) {
    bool hierarchical = scorer->model->classes.hierarchical;
    Prediction prediction = {0};

    if (hierarchical) {
        prediction.malicious = scorer_side(scorer);
        prediction.p_malicious = (float)sigmoid(scorer_logit(scorer));
    }
    if (prediction.malicious || !hierarchical)
        prediction.class_index = scorer_families(scorer)->best;
    prediction.p_class = scorer_class_probability(scorer, prediction.class_index);
    return prediction;
}

float scorer_uncertainty(Scorer *scorer) {
    if (scorer->model->classes.hierarchical)
        return (float)softplus(-fabsf(scorer_logit(scorer) - verdict_cut(scorer->model)));

    /* log(1 + the odds of the others), which does not round to zero as -log p does. */
    const Families *families = scorer_families(scorer);
    double odds = 0;

    for (uint32_t c = 0; c < class_count(&scorer->model->classes); c++)
        odds += c == families->best ? 0 : families->probability[c];
    return (float)log1p(odds / families->probability[families->best]);
}
