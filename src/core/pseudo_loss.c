/*
 * How much a row's label is worth. The published pseudo-loss takes the prediction as true, and
 * measures the row's loss against its nearest training rows by normalised embedding.
 */
#include <math.h>

#include "core/kernels.h"
#include "core/scorer.h"

#define ODDS_SOFTENING 1.5
#define DRIFT_WEIGHT 0.1

#define EDGE_SAMPLE 256
#define EDGE_MARGIN 5

typedef struct Candidate {
    float similarity;
    uint32_t reference;
} Candidate;

typedef struct LatentSearch {
    float *norm;    /* squared lengths of the references' embeddings */
    float *inverse; /* 1 / length */
    float *dot;
    Candidate *candidates;
    SparseRow close; /* the references above a guess at the edge, and by how much */
    Matrix embeddings;
} LatentSearch;

/* Sums of squared distances, and the rows behind them: [0] of the other side, [1] of the same. */
typedef struct Contrast {
    double sum[2];
    double rows[2];
} Contrast;

static LatentSearch *latent_search(Scorer *scorer) {
    const References *references = &scorer->model->references;
    size_t count = references->count;

    if (scorer->latent)
        return scorer->latent;

    void *previous = scorer_begin_part(scorer);
    LatentSearch *search = MD_NEW(LatentSearch, 1);

    *search = (LatentSearch){MD_NEW(float, count),
                             MD_NEW(float, count),
                             MD_NEW(float, count),
                             MD_NEW(Candidate, count),
                             sparse_row_make(count + 8),
                             matrix_make(references->embedding, scorer->embedding.count, count)};
    scorer_end_part(scorer, previous);
    for (size_t k = 0; k < scorer->embedding.count; k++)
        for (size_t r = 0; r < count; r++)
            search->norm[r] +=
                references->embedding[k * count + r] * references->embedding[k * count + r];
    for (size_t r = 0; r < count; r++)
        search->inverse[r] = search->norm[r] > 0 ? 1 / sqrtf(search->norm[r]) : 0;
    return scorer->latent = search;
}

static LatentSearch *latent_products(Scorer *scorer) {
    LatentSearch *search = latent_search(scorer);

    scorer_embedding(scorer);
    matrix_apply(search->dot, NULL, &search->embeddings, &scorer->embedding);
    return search;
}

const float *scorer_latent_distances(Scorer *scorer) {
    LatentSearch *search = latent_products(scorer);
    float norm = sparse_row_squared_length(&scorer->embedding);

    for (uint32_t r = 0; r < scorer->model->references.count; r++)
        search->dot[r] = norm + search->norm[r] - 2 * search->dot[r];
    return search->dot;
}

/* Move the candidates above the pivot to the front, without branches, and return their count. */
static uint32_t partition(Candidate *candidates, uint32_t count, float pivot) {
    uint32_t above = 0;

    for (uint32_t i = 0; i < count; i++) {
        Candidate candidate = candidates[i];

        candidates[i] = candidates[above];
        candidates[above] = candidate;
        above += candidate.similarity > pivot;
    }
    return above;
}

static double rows_of(const References *references, const Candidate *candidates, uint32_t count) {
    double rows = 0;

    for (uint32_t i = 0; i < count; i++)
        rows += references->rows[candidates[i].reference];
    return rows;
}

static void take(Contrast *contrast, Scorer *scorer, const Candidate *candidates, uint32_t count,
                 double share) {
    const Model *model = scorer->model;
    const LatentSearch *search = scorer->latent;
    uint32_t side = scorer_side(scorer);
    float norm = sparse_row_squared_length(&scorer->embedding);

    for (uint32_t i = 0; i < count; i++) {
        uint32_t r = candidates[i].reference;
        bool same = side_of(&model->classes, model->references.class_index[r]) == side;
        double rows = share * model->references.rows[r];

        contrast->sum[same] += rows * (norm + search->norm[r] - 2 * search->dot[r]);
        contrast->rows[same] += rows;
    }
}

/* Quickselect by rows. References that tie at the edge share what room is left. */
static Contrast contrast_with_nearest(Scorer *scorer, Candidate *candidates, uint32_t count) {
    const References *references = &scorer->model->references;
    double room = scorer->model->options.neighbors;
    Contrast contrast = {0};
    Rng rng = {count};

    while (count > 0 && room > 0) {
        float pivot = candidates[rng_below(&rng, count)].similarity;
        uint32_t above = partition(candidates, count, pivot);
        double rows = rows_of(references, candidates, above);

        if (rows >= room) {
            count = above;
            continue;
        }
        take(&contrast, scorer, candidates, above, 1);
        room -= rows;

        uint32_t tied = partition(candidates + above, count - above, nextafterf(pivot, -INFINITY));

        if (tied == 0)
            break; /* the pivot is not a number */
        rows = rows_of(references, candidates + above, tied);
        take(&contrast, scorer, candidates + above, tied, fmin(1, room / rows));
        room -= rows;
        candidates += above + tied;
        count -= above + tied;
    }
    return contrast;
}

/* A similarity that, going by a sample, somewhat more than the wanted rows exceed. */
static float guess_edge(const Model *model, const LatentSearch *search) {
    uint32_t stride = model->references.count / EDGE_SAMPLE + 1;
    double room = 1.25 * model->options.neighbors / stride;
    Neighbor closest[EDGE_SAMPLE];
    float negated[EDGE_SAMPLE];
    uint32_t count = 0;
    uint32_t at = 0;

    for (uint32_t r = 0; r < model->references.count; r += stride)
        negated[count++] = -search->dot[r] * search->inverse[r];
    count = neighbors_nearest(closest, EDGE_SAMPLE / 8, negated, count);
    for (; at < count && room > 0; at++)
        room -= model->references.rows[(size_t)closest[at].reference * stride];
    at += EDGE_MARGIN;
    return at < count ? -closest[at].distance : -INFINITY;
}

/* List the references more similar than the edge, and return how many. */
static uint32_t list_candidates(LatentSearch *search, uint32_t count, float edge) {
    SparseRow *close = &search->close;

    for (uint32_t r = 0; r < count; r++)
        close->value[r] = search->dot[r] * search->inverse[r] - edge;
    count = kernels->keep_positive(close->column, close->value, close->value, count);
    for (uint32_t i = 0; i < count; i++) {
        uint32_t r = close->column[i];

        search->candidates[i] = (Candidate){search->dot[r] * search->inverse[r], r};
    }
    return count;
}

static float published_pseudo_loss(Scorer *scorer) {
    const Model *model = scorer->model;
    uint32_t count = model->references.count;
    LatentSearch *search = latent_products(scorer);
    double margin = model->options.margin;
    double loss = model->options.classifier_weight * scorer_uncertainty(scorer);
    uint32_t listed = list_candidates(search, count, guess_edge(model, search));

    if (listed < count &&
        rows_of(&model->references, search->candidates, listed) < model->options.neighbors)
        listed = list_candidates(search, count, -INFINITY);

    Contrast contrast = contrast_with_nearest(scorer, search->candidates, listed);

    if (contrast.rows[1] > 0)
        loss += fmax(0, contrast.sum[1] / contrast.rows[1] - margin);
    if (contrast.rows[0] > 0)
        loss += fmax(0, 2 * margin - contrast.sum[0] / contrast.rows[0]);
    return (float)loss;
}

/*
 * Roughly the chance that the verdict is wrong. The classifier's own odds are overconfident, and
 * say nothing of rows unlike any it has seen, so they are softened and joined by the drift.
 */
static float chance_of_error(Scorer *scorer) {
    double odds = pow(expm1(scorer_uncertainty(scorer)), 1 / ODDS_SOFTENING);
    double drift = scorer_drift(scorer).value;

    return (float)(odds / (1 + odds) + DRIFT_WEIGHT * drift * drift);
}

float scorer_pseudo_loss(Scorer *scorer) {
    Method method = scorer->model->options.method;

    if (method == METHOD_DREAM || method == METHOD_NOVELTY)
        return scorer_drift(scorer).value;
    if (!(scorer->have & HAVE_PSEUDO_LOSS))
        scorer->pseudo_loss = model_is_published(scorer->model) ? published_pseudo_loss(scorer)
                                                                : chance_of_error(scorer);
    scorer->have |= HAVE_PSEUDO_LOSS;
    return scorer->pseudo_loss;
}
