/* The quantities that scores are made of: the scaled row, its embedding, and its distances. */
#include "core/scorer.h"

#include <math.h>
#include <string.h>

#include "core/kernels.h"

Scorer *scorer_create(const Model *model) {
    Scorer *scorer = MD_NEW(Scorer, 1);
    uint32_t columns = model->vocabulary.count;
    uint32_t classes = class_count(&model->classes);

    *scorer = (Scorer){.model = model,
                       .arena = md_arena(),
                       .mapper = mapper_make(&model->vocabulary),
                       .sample.known = sparse_row_make(columns),
                       .incoming.known = sparse_row_make(columns),
                       .scaled = sparse_row_make(columns),
                       .embedding = sparse_row_of_all(embedding_width(model)),
                       .encoder_scratch = stack_scratch_make(&model->encoder),
                       .head_scratch = stack_scratch_make(&model->head),
                       .head = MD_NEW(float, classes),
                       .centroid_distance = MD_NEW(float, classes),
                       .class_scratch = MD_NEW(float, classes),
                       .families = {MD_NEW(float, classes), MD_NEW(float, classes), 0, 0}};
    return scorer;
}

void *scorer_begin_part(Scorer *scorer) {
    scorer->unfinished = true;
    return md_arena_enter(scorer->arena);
}

void scorer_end_part(Scorer *scorer, void *previous) {
    scorer->unfinished = false;
    md_arena_enter(previous);
}

static bool same_sample(const Sample *a, const Sample *b) {
    size_t count = a->known.count;

    return count == b->known.count && a->unseen == b->unseen &&
           memcmp(a->known.column, b->known.column, count * sizeof(uint32_t)) == 0 &&
           memcmp((const char *)a->known.value, (const char *)b->known.value,
                  count * sizeof(float)) == 0;
}

static void accept_incoming(Scorer *scorer) {
    Sample previous = scorer->sample;

    if (scorer->leaving_out || scorer->anchor || !same_sample(&scorer->incoming, &previous))
        scorer->have = 0;
    scorer->sample = scorer->incoming;
    scorer->incoming = previous;
    scorer->leaving_out = false;
    scorer->anchor = NULL;
}

void scorer_load(Scorer *scorer, const RawRow *row) {
    mapper_apply(&scorer->incoming, &scorer->mapper, row);
    accept_incoming(scorer);
}

void scorer_load_sample(Scorer *scorer, const Sample *sample) {
    sparse_row_assign(&scorer->incoming.known, &sample->known);
    scorer->incoming.unseen = sample->unseen;
    accept_incoming(scorer);
}

void scorer_load_near(Scorer *scorer, const RawRow *row, Anchor *anchor) {
    scorer_load(scorer, row);
    if (row->count < LEAST_ANCHORED_VALUES)
        return;
    anchor_approach(anchor, scorer_scaled(scorer));
    scorer->anchor = anchor;
}

void scorer_leave_out(Scorer *scorer, uint64_t fingerprint) {
    scorer->leaving_out = true;
    scorer->left_out = fingerprint;
    scorer->have = 0;
}

const SparseRow *scorer_scaled(Scorer *scorer) {
    if (!(scorer->have & HAVE_SCALED))
        vocabulary_scale(&scorer->scaled, &scorer->model->vocabulary, &scorer->sample.known);
    scorer->have |= HAVE_SCALED;
    return &scorer->scaled;
}

const float *scorer_embedding(Scorer *scorer) {
    if (!(scorer->have & HAVE_EMBEDDING))
        stack_apply_near(scorer->embedding.value, &scorer->model->encoder, scorer_scaled(scorer),
                         scorer->anchor, &scorer->encoder_scratch);
    scorer->have |= HAVE_EMBEDDING;
    return scorer->embedding.value;
}

const float *scorer_head(Scorer *scorer) {
    if (!(scorer->have & HAVE_HEAD)) {
        scorer_embedding(scorer);
        stack_apply(scorer->head, &scorer->model->head, &scorer->embedding, &scorer->head_scratch);
    }
    scorer->have |= HAVE_HEAD;
    return scorer->head;
}

void scorer_forest(float *out, Scorer *scorer, const Forest *forest) {
    const Model *model = scorer->model;
    Walker **walker =
        forest == &model->verdict_trees ? &scorer->verdict_walker : &scorer->family_walker;

    if (!*walker) {
        void *previous = scorer_begin_part(scorer);

        *walker = walker_create(forest, model->vocabulary.count);
        scorer_end_part(scorer, previous);
    }
    walker_apply(out, *walker, scorer_scaled(scorer));
}

const float *scorer_centroid_distances(Scorer *scorer) {
    const Model *model = scorer->model;
    size_t width = embedding_width(model);
    const float *embedding = scorer_embedding(scorer);

    for (size_t c = 0; !(scorer->have & HAVE_CENTROIDS) && c < class_count(&model->classes); c++)
        scorer->centroid_distance[c] =
            sqrtf(kernels->squared_distance(embedding, model->centroids.centre + c * width, width));
    scorer->have |= HAVE_CENTROIDS;
    return scorer->centroid_distance;
}

const float *scorer_reference_distances(Scorer *scorer) {
    const References *references = &scorer->model->references;

    if (scorer->have & HAVE_DISTANCES)
        return scorer->distances;
    if (!scorer->index) {
        void *previous = scorer_begin_part(scorer);

        scorer->distances = MD_NEW(float, references->count);
        scorer->index = neighbor_index_build(scorer->model);
        scorer_end_part(scorer, previous);
    }
    neighbor_distances(scorer->distances, scorer->index, scorer_scaled(scorer),
                       scorer->sample.unseen, scorer->anchor);
    for (uint32_t r = 0; scorer->leaving_out && r < references->count; r++)
        if (references->fingerprint[r] == scorer->left_out)
            scorer->distances[r] = INFINITY;
    scorer->have |= HAVE_DISTANCES;
    return scorer->distances;
}

const Nearest *scorer_nearest(Scorer *scorer) {
    if (!(scorer->have & HAVE_NEAREST))
        scorer->nearest.count =
            neighbors_nearest(scorer->nearest.neighbor, NEAREST_COUNT,
                              scorer_reference_distances(scorer), scorer->model->references.count);
    scorer->have |= HAVE_NEAREST;
    return &scorer->nearest;
}

void scorer_class_nearest(float *out, Scorer *scorer) {
    const float *distances = scorer_reference_distances(scorer);
    const uint32_t *start = scorer->index->class_start;

    for (uint32_t c = 0; c < class_count(&scorer->model->classes); c++) {
        Neighbor least = {0, FARTHEST};

        neighbors_nearest(&least, 1, distances + start[c], start[c + 1] - start[c]);
        out[c] = least.distance;
    }
}

void scorer_class_distances(float *out, Scorer *scorer) {
    const Model *model = scorer->model;

    if (model->encoder.depth > 0)
        memcpy(out, scorer_centroid_distances(scorer),
               class_count(&model->classes) * sizeof(float));
    else
        scorer_class_nearest(out, scorer);
}
