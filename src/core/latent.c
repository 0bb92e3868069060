#include "core/latent.h"

#include <float.h>
#include <math.h>

#include "core/kernels.h"
#include "core/sketch.h"

/* The first guess at the edge comes from a sample of the estimates, with some rows to spare. */
#define GUESS_MARGIN 1.5f

/* How many of an edge's last bits are left open, which makes it up to 1 part in 256 too far. */
typedef enum Precision { EXACTLY = 0, ROUGHLY = 15 } Precision;

typedef struct LatentSearch {
    Sketch *sketch; /* of the embeddings' directions, or for "novelty" of themselves */
    float *length;
    float *direction; /* of the scorer's row */
    Vicinity found;
} LatentSearch;

static float inverse_of(float length) {
    return length > 0 ? 1 / length : 0;
}

static LatentSearch *search_of(Scorer *scorer) {
    if (scorer->latent)
        return scorer->latent;

    const Model *model = scorer->model;
    uint32_t count = model->references.count;
    uint32_t width = embedding_width(model);
    void *previous = scorer_begin_part(scorer);
    const float *columns = model->references.embedding;
    float *length = MD_NEW(float, count);
    float *scale = MD_NEW(float, count);
    LatentSearch *search = MD_NEW(LatentSearch, 1);

    for (const float *column = columns; column < columns + (size_t)width * count; column += count)
        for (size_t r = 0; r < count; r++)
            length[r] += column[r] * column[r];
    for (size_t r = 0; r < count; r++) {
        length[r] = sqrtf(length[r]);
        scale[r] = model->options.method == METHOD_NOVELTY ? 1 : inverse_of(length[r]);
    }
    *search =
        (LatentSearch){.sketch = sketch_create((Points){count, width, columns, scale}),
                       .length = length,
                       .direction = MD_NEW(float, width),
                       .found = {0, MD_NEW(uint32_t, (size_t)count + KEEP_SPARE),
                                 MD_NEW(float, (size_t)count + KEEP_SPARE), MD_NEW(float, count)}};
    scorer_end_part(scorer, previous);
    return scorer->latent = search;
}

static float rows_within(const Vicinity *list, float distance) {
    return kernels->weight_up_to(list->distance, list->rows, list->count, distance);
}

/*
 * The least distance within which the list has these rows, or infinity. It is found bit by bit,
 * since positive floats order as their bits do: thirty quick sums take less time than a selection.
 */
static float edge_of(const Vicinity *list, float rows, Precision precision) {
    uint32_t bits = (1U << precision) - 1;
    float edge;

    if (!(rows_within(list, FLT_MAX) >= rows))
        return INFINITY;
    for (uint32_t bit = 1U << 30; bit >> precision; bit /= 2) {
        uint32_t trial = bits | (bit - 1);

        memcpy(&edge, &trial, sizeof(edge));
        bits |= rows_within(list, edge) >= rows ? 0 : bit;
    }
    memcpy(&edge, &bits, sizeof(edge));
    return edge;
}

/* An estimate within which, going by a sample, the references stand for these rows. */
static float guess_limit(const Sketch *sketch, const References *references, float rows) {
    uint32_t index[SKETCH_SAMPLE];
    float estimates[SKETCH_SAMPLE];
    float weights[SKETCH_SAMPLE];
    Vicinity sample = {sketch_sample(index, estimates, sketch), index, estimates, weights};

    for (uint32_t i = 0; i < sample.count; i++)
        weights[i] = references->rows[index[i]];
    return edge_of(&sample, rows * (float)sample.count / (float)references->count, ROUGHLY);
}

/* Add to the references found those whose estimate is below the limit. */
static void find_more(LatentSearch *search, const References *references, float limit) {
    Vicinity *found = &search->found;
    uint32_t first = found->count;

    found->count +=
        sketch_measure(found->reference + first, found->distance + first, search->sketch, limit);
    for (size_t i = first, end = found->count; i < end; i++)
        found->rows[i] = references->rows[found->reference[i]];
}

static void keep_within(Vicinity *found, float edge) {
    Vicinity list = *found;
    uint32_t kept = 0;

    for (uint32_t i = 0; i < list.count; i++) {
        float distance = list.distance[i];

        list.reference[kept] = list.reference[i];
        list.distance[kept] = distance;
        list.rows[kept] = list.rows[i];
        kept += distance <= edge;
    }
    found->count = kept;
}

/* The edge among a first few references bounds the true one, and so the others worth measuring. */
static float find_nearest(LatentSearch *search, const References *references, float rows) {
    float wanted = GUESS_MARGIN * rows;
    float limit;
    float edge;

    search->found.count = 0;
    do {
        limit = guess_limit(search->sketch, references, wanted);
        find_more(search, references, limit);
        edge = edge_of(&search->found, rows, ROUGHLY);
        wanted *= 2;
    } while (isinf(edge) && isfinite(limit) && isfinite(wanted));
    find_more(search, references, sketch_reach(search->sketch, edge));
    keep_within(&search->found, edge);
    edge = edge_of(&search->found, rows, EXACTLY);
    keep_within(&search->found, edge);
    return edge;
}

const Vicinity *latent_vicinity(Scorer *scorer, float rows) {
    LatentSearch *search = search_of(scorer);
    const float *embedding = scorer_embedding(scorer);
    float length = sqrtf(sparse_row_squared_length(&scorer->embedding));

    for (uint32_t k = 0; k < scorer->embedding.count; k++)
        search->direction[k] = embedding[k] * inverse_of(length);
    sketch_aim(search->sketch, search->direction);

    float edge = find_nearest(search, &scorer->model->references, rows);
    Vicinity found = search->found;
    float inside = rows_within(&found, nextafterf(edge, -1));
    float tied_share = (rows - inside) / (rows_within(&found, edge) - inside);

    for (uint32_t i = 0; i < found.count; i++) {
        float other = search->length[found.reference[i]];

        if (found.distance[i] == edge)
            found.rows[i] *= tied_share;
        found.distance[i] =
            (length - other) * (length - other) + length * other * found.distance[i];
    }
    return &search->found;
}

static float least_within(Scorer *scorer, float limit) {
    const uint64_t *fingerprint = scorer->model->references.fingerprint;
    Vicinity found = scorer->latent->found;
    float least = INFINITY;

    found.count = sketch_measure(found.reference, found.distance, scorer->latent->sketch, limit);
    for (uint32_t i = 0; i < found.count; i++)
        if (found.distance[i] < least &&
            !(scorer->leaving_out && fingerprint[found.reference[i]] == scorer->left_out))
            least = found.distance[i];
    return least;
}

float latent_least_distance(Scorer *scorer) {
    Sketch *sketch = search_of(scorer)->sketch;

    sketch_aim(sketch, scorer_embedding(scorer));

    float guess = guess_limit(sketch, &scorer->model->references, 1e-9f);
    float least = least_within(scorer, sketch_reach(sketch, guess));

    return fminf(least, least_within(scorer, sketch_reach(sketch, least)));
}
