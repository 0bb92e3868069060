/*
 * Scoring one row at a time. Load a row, then ask for what is needed: each quantity is computed on
 * first demand and kept until another row is loaded. Scoring starts no thread and loads no library.
 */
#ifndef MDRIFT_CORE_SCORER_H
#define MDRIFT_CORE_SCORER_H

#include "core/neighbors.h"
#include "core/walker.h"

#define NEAREST_COUNT 10

/* Among the classes that are not benign. Arrays are by class. */
typedef struct Families {
    float *logit;
    float *probability; /* given that the row is not benign */
    uint32_t best;
    uint32_t second; /* the best itself, if it is alone */
} Families;

typedef struct Nearest {
    uint32_t count;
    Neighbor neighbor[NEAREST_COUNT];
} Nearest;

typedef struct Drift {
    float value;
    uint32_t nearest_class;
} Drift;

typedef struct Prediction {
    bool malicious; /* these two in a hierarchical model only */
    float p_malicious;
    uint32_t class_index;
    float p_class;
} Prediction;

typedef enum Quantity {
    HAVE_SCALED = 1 << 0,
    HAVE_EMBEDDING = 1 << 1,
    HAVE_HEAD = 1 << 2,
    HAVE_CENTROIDS = 1 << 3,
    HAVE_LOGIT = 1 << 4,
    HAVE_FAMILIES = 1 << 5,
    HAVE_DISTANCES = 1 << 6,
    HAVE_NEAREST = 1 << 7,
    HAVE_RECALL = 1 << 8
} Quantity;

typedef struct Scorer {
    const Model *model;
    void *arena;     /* for the parts that are built on first need */
    bool unfinished; /* an error ended such a build, and its memory is still in the arena */
    Mapper mapper;
    Sample sample;
    Sample incoming;
    bool leaving_out;
    uint64_t left_out;
    Anchor *anchor; /* for the present row only */
    uint32_t have;  /* the Quantities that are up to date */

    SparseRow scaled;
    SparseRow embedding; /* dense: it lists every column */
    StackScratch encoder_scratch;
    StackScratch head_scratch;
    float *head;
    Walker *verdict_walker;
    Walker *family_walker;
    float *centroid_distance;
    float *class_scratch;
    float logit;
    Families families;

    NeighborIndex *index;
    float *distances; /* to each reference row */
    Nearest nearest;
    struct LatentSearch *latent;
    struct Projection *projection;
    struct Tally *training_tally;
    struct Echo *echo;
    struct Behaviours *behaviours;
    struct Recall *recall; /* the host's, as is HAVE_RECALL */
} Scorer;

/* The scorer lives in the current arena. */
Scorer *scorer_create(const Model *model);

/* Put these around the building of a part on first need. The second takes the first's result. */
void *scorer_begin_part(Scorer *scorer);
void scorer_end_part(Scorer *scorer, void *previous);

/* Loading the same row again keeps what was computed for it. */
void scorer_load(Scorer *scorer, const RawRow *row);
void scorer_load_sample(Scorer *scorer, const Sample *sample);

/* Load a row that is much like the last one loaded with this anchor. */
void scorer_load_near(Scorer *scorer, const RawRow *row, Anchor *anchor);

/* Until the next row, ignore the reference rows that have this fingerprint. */
void scorer_leave_out(Scorer *scorer, uint64_t fingerprint);

const SparseRow *scorer_scaled(Scorer *scorer);

/* These two need an encoder. */
const float *scorer_embedding(Scorer *scorer);
const float *scorer_centroid_distances(Scorer *scorer);

/* The outputs of a model's head, or of one of its forests. */
const float *scorer_head(Scorer *scorer);
void scorer_forest(float *out, Scorer *scorer, const Forest *forest);

const float *scorer_reference_distances(Scorer *scorer);
const Nearest *scorer_nearest(Scorer *scorer);

/* out[classes]: to each class's nearest reference row. */
void scorer_class_nearest(float *out, Scorer *scorer);

/* out[classes]: to each centroid, or without an encoder to each class's nearest reference row. */
void scorer_class_distances(float *out, Scorer *scorer);

/* The log odds of malware, in a hierarchical model. */
float scorer_logit(Scorer *scorer);
const Families *scorer_families(Scorer *scorer);
float scorer_class_probability(Scorer *scorer, uint32_t class_index);

/* The predicted side (classes.h). */
uint32_t scorer_side(Scorer *scorer);
Prediction scorer_predict(Scorer *scorer);

Drift scorer_drift(Scorer *scorer);

/* The cross-entropy of the prediction, were it right. */
float scorer_uncertainty(Scorer *scorer);
float scorer_pseudo_loss(Scorer *scorer);

#endif
