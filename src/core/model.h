/* A trained model: everything that scoring and a warm start need. */
#ifndef MDRIFT_CORE_MODEL_H
#define MDRIFT_CORE_MODEL_H

#include "core/classes.h"
#include "core/forest.h"
#include "core/history.h"
#include "core/stack.h"
#include "core/vocabulary.h"

#define MODEL_FORMAT 1
#define MAX_CURVE_POINTS 250

/* The mean loss of each epoch, or of each few in a long run. */
typedef struct LossCurve {
    uint64_t steps;
    uint32_t count;
    float *loss;
} LossCurve;

/* The first of the verdict's trees, which warm starts keep, and when they were grown. */
typedef struct BaseTrees {
    uint32_t trees;
    uint32_t examples;
    uint32_t generation;
} BaseTrees;

/* Where each class lies in the embedding. Absent without an encoder. */
typedef struct Centroids {
    float *centre;   /* [classes][embedding] */
    float *median;   /* [classes] of the training rows' distances to it */
    float *spread;   /* [classes] MAD of those distances, never zero */
    float sharpness; /* a class's logit is -sharpness times the distance */
} Centroids;

/* A bounded sample of the labelled rows, by class, in the user's units. */
typedef struct References {
    uint32_t count;
    uint32_t *start; /* [count + 1] into column and value */
    uint32_t *column;
    float *value; /* NULL when all are 1 */
    uint32_t *class_index;
    uint64_t *fingerprint;
    float *rows;      /* how many labelled rows each stands for */
    float *embedding; /* [embedding][count], where pseudo-loss needs it; else NULL */
} References;

/* The scores of the held-out rows. */
typedef struct Calibration {
    uint32_t drift_count;
    float *drift;         /* ascending */
    uint32_t *side_start; /* [sides + 1] into nonconformity */
    float *nonconformity; /* of each side's rows with that side, ascending */
} Calibration;

/* What a model of families only blends into its logits (blend.h). */
typedef enum Voice { VOICE_TREES, VOICE_HEAD, VOICE_NEAREST, VOICE_COUNT } Voice;

typedef struct Model {
    Options options;
    uint64_t distinct_rows;
    Classes classes;
    Vocabulary vocabulary;
    History history;

    Stack encoder;
    Stack head;
    Stack decoder;
    Stack calibrated; /* of cade: the encoder before it met the held-out rows, for warm starts */
    LossCurve curve;
    Forest verdict_trees;
    BaseTrees base;
    Forest family_trees;
    float blend[VOICE_COUNT];

    Centroids centroids;
    References references;
    Calibration calibration;
    float novelty_cut; /* the drift at which the verdict of the method "novelty" turns */
} Model;

static inline uint32_t embedding_width(const Model *model) {
    return stack_outputs(&model->encoder);
}

/* Whether the method is a published one, whose scores come from the embedding alone. */
static inline bool model_is_published(const Model *model) {
    return model->options.method != METHOD_AUTO && model->options.method != METHOD_TREES;
}

static inline bool model_blends(const Model *model) {
    return !model->classes.hierarchical && model->family_trees.tree_count > 0;
}

/* Train on the corpus, from `start` unless that is NULL. See threads.h before unwinding. */
Model *model_fit(const Corpus *corpus, const Model *start);

/* Raise unless the corpus, which has a row, can continue the model. */
void model_require_continues(const Model *start, const Corpus *corpus);

/* Measure, write or read (into a zeroed model) the stored form, and check all of it. */
void model_codec(Codec *codec, Model *model);

/* A reference row as a view. `ones` has a 1 for every column. */
static inline SparseRow reference_row(const References *references, uint32_t index, float *ones) {
    uint32_t start = references->start[index];

    return (SparseRow){references->start[index + 1] - start, references->column + start,
                       references->value ? references->value + start : ones};
}

#endif
