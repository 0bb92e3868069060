/*
 * Rows belong together when they are nearer to each other than either is to any training row, and
 * nearer than rows of different known classes tend to be. Dividing each pair's distance by the
 * least of those three leaves nothing to tune: average linkage is cut at 1.
 *
 * Distances are those of neighbors.h, with a column added for each unseen feature that two rows
 * share. Such features are the best sign of a new family, while those of one row alone say nothing.
 */
#include "core/explain/groups.h"

#include <math.h>

#include "core/arrays.h"
#include "core/explain/linkage.h"

/* Linkage is quadratic, so it runs on a sample, whose groups the other rows then join. */
#define MOST_LINKED 4096
#define MOST_LINKED_VALUES (1U << 24)

#define SPACING_ROWS 256
#define LEAST_REACH 1e-6f

typedef struct Grouper {
    const Corpus *corpus;
    Scorer *scorer;
    uint32_t count;
    Ranked *order; /* the vectors by fingerprint; the arrays below are in this order */
    float *reach;
    uint32_t *cluster;

    uint32_t *column_of; /* by the corpus's features; MD_NONE for those left out */
    Model space;         /* the model with the added columns, and the sample for reference rows */
    NeighborIndex *index;
    RawRow raw;
    Sample sample;
    SparseRow scaled;
    float *distances;
} Grouper;

/* With one label, the corpus's examples are its vectors. */
static uint64_t rows_of(const Corpus *corpus, uint32_t vector) {
    return corpus->examples[vector].rows;
}

/* Halfway between the mean distance within a known class and that between two. */
static float class_spacing(Scorer *scorer) {
    const Model *model = scorer->model;
    const References *references = &model->references;
    double sum[2] = {0};
    double pairs[2] = {0};
    RawRow row = {0};

    for (uint32_t r = 0; r < references->count; r += references->count / SPACING_ROWS + 1) {
        md_check_interrupts();
        raw_row_of_reference(&row, model, r);
        scorer_load(scorer, &row);

        const float *distances = scorer_reference_distances(scorer);

        for (uint32_t other = 0; other < references->count; other++) {
            bool akin = references->class_index[other] == references->class_index[r];

            sum[akin] += distances[other];
            pairs[akin] += other != r;
        }
    }
    return pairs[0] * pairs[1] > 0 ? (float)(sum[0] / pairs[0] + sum[1] / pairs[1]) / 2 : FARTHEST;
}

static void add_columns(Grouper *grouper) {
    const Corpus *corpus = grouper->corpus;
    const Vocabulary *known = &grouper->scorer->model->vocabulary;
    Vocabulary *widened = &grouper->space.vocabulary;
    size_t features = corpus->feature_index.count;
    uint32_t *vectors = MD_NEW(uint32_t, features);

    grouper->column_of = MD_NEW(uint32_t, features);
    for (uint32_t v = 0; v < grouper->count; v++)
        for (uint32_t i = 0; i < corpus->vectors[v].count; i++)
            vectors[corpus->vectors[v].feature[i]]++;
    for (size_t f = 0; f < features; f++) {
        uint32_t column = keymap_find(&known->index, corpus->feature_key[f]);
        bool shared =
            vectors[f] > 1 && !reduction_ignores(&known->reduction, corpus->feature_key[f]);

        grouper->column_of[f] = column == MD_NONE && shared ? widened->count++ : column;
    }
    widened->scale = MD_NEW(float, widened->count);
    memcpy(widened->scale, known->scale, known->count * sizeof(float));
    grouper->sample.known = sparse_row_make(widened->count);
    grouper->scaled = sparse_row_make(widened->count);
    md_free(vectors);
}

/* Load a row into the scorer, and return it with its added columns last, in no order. */
static const SparseRow *load_row(Grouper *grouper, uint32_t at) {
    const CorpusVector *vector = &grouper->corpus->vectors[grouper->order[at].index];
    Scorer *scorer = grouper->scorer;
    Sample *sample = &grouper->sample;
    SparseRow *known = &sample->known;

    md_check_interrupts();
    corpus_row(&grouper->raw, grouper->corpus, grouper->order[at].index);
    mapper_apply(sample, &scorer->mapper, &grouper->raw);

    Sample shared = {*known, 0};

    for (uint32_t i = 0; i < vector->count; i++) {
        uint32_t column = grouper->column_of[vector->feature[i]];

        if (column == MD_NONE || column < scorer->model->vocabulary.count)
            continue;
        known->column[known->count] = column;
        known->value[known->count++] = grouper->raw.value[i];
        shared.unseen += unseen_weight(grouper->raw.value[i]);
    }
    scorer_load_sample(scorer, &shared);
    return known;
}

static void measure_and_sample(Grouper *grouper) {
    float spacing = class_spacing(grouper->scorer);
    References *linked = &grouper->space.references;
    size_t column_capacity = 0;
    size_t value_capacity = 0;

    *linked = (References){.start = MD_NEW(uint32_t, MOST_LINKED + 1),
                           .class_index = MD_NEW(uint32_t, MOST_LINKED)};
    for (uint32_t at = 0; at < grouper->count; at++) {
        const SparseRow *known = load_row(grouper, at);
        size_t start = linked->start[linked->count];

        grouper->reach[at] = fmaxf(
            fminf(scorer_nearest(grouper->scorer)->neighbor[0].distance, spacing), LEAST_REACH);
        if (at >= MOST_LINKED || start > MOST_LINKED_VALUES)
            continue;
        ARRAY_RESERVE(linked->column, column_capacity, start + known->count + 1);
        ARRAY_RESERVE(linked->value, value_capacity, start + known->count + 1);
        sparse_row_assign(&(SparseRow){0, linked->column + start, linked->value + start}, known);
        linked->start[++linked->count] = (uint32_t)start + known->count;
    }
    grouper->index = neighbor_index_build(&grouper->space);
    grouper->distances = MD_NEW(float, linked->count);
}

/* To each row of the sample. */
static const float *distances_from(Grouper *grouper, uint32_t at) {
    vocabulary_scale(&grouper->scaled, &grouper->space.vocabulary, load_row(grouper, at));
    neighbor_distances(grouper->distances, grouper->index, &grouper->scaled, 0, NULL);
    return grouper->distances;
}

static float relative_distance(const Grouper *grouper, uint32_t at, uint32_t linked) {
    return grouper->distances[linked] / MD_MIN(grouper->reach[at], grouper->reach[linked]);
}

static void link_sample(Grouper *grouper) {
    uint32_t linked = grouper->index->count;
    float *pairs = MD_NEW(float, pair_index(linked, 0));

    for (uint32_t at = 0; at < linked; at++) {
        distances_from(grouper, at);
        for (uint32_t other = 0; other < at; other++)
            pairs[pair_index(at, other)] = relative_distance(grouper, at, other);
    }
    link_by_average(grouper->cluster, pairs, linked, 1);
    md_free(pairs);
}

static void join_others(Grouper *grouper) {
    uint32_t linked = grouper->index->count;
    float *weight = MD_NEW(float, linked);
    float *mean = MD_NEW(float, linked);

    for (uint32_t other = 0; other < linked; other++)
        weight[grouper->cluster[other]]++;
    for (uint32_t at = linked; at < grouper->count; at++) {
        Neighbor best;

        distances_from(grouper, at);
        for (uint32_t other = 0; other < linked; other++)
            mean[other] = weight[other] > 0 ? 0 : INFINITY;
        for (uint32_t other = 0; other < linked; other++)
            mean[grouper->cluster[other]] +=
                relative_distance(grouper, at, other) / weight[grouper->cluster[other]];
        grouper->cluster[at] =
            neighbors_nearest(&best, 1, mean, linked) && best.distance < 1 ? best.reference : at;
    }
}

/* Number the clusters by their rows, and list their vectors. */
static Groups gather(const Grouper *grouper) {
    Ranked *by_size = MD_NEW(Ranked, grouper->count);
    uint32_t *number = MD_NEW(uint32_t, grouper->count);
    uint32_t *vectors = MD_NEW(uint32_t, grouper->count);
    Groups groups = {.group_of = MD_NEW(uint32_t, grouper->count)};

    /* A cluster is known by its first row. `minor` counts down its vectors. */
    for (uint32_t at = 0; at < grouper->count; at++) {
        by_size[at] = (Ranked){UINT64_MAX, UINT64_MAX, at};
        by_size[grouper->cluster[at]].major -= rows_of(grouper->corpus, grouper->order[at].index);
        by_size[grouper->cluster[at]].minor--;
        groups.count += grouper->cluster[at] == at;
    }
    sort_ranked(by_size, grouper->count);
    groups.group = MD_NEW(DriftGroup, groups.count);
    for (uint32_t g = 0; g < groups.count; g++) {
        number[by_size[g].index] = g;
        groups.group[g] = (DriftGroup){.rows = ~by_size[g].major,
                                       .vectors = vectors,
                                       .representative = grouper->order[by_size[g].index].index};
        vectors += ~by_size[g].minor;
    }
    for (uint32_t at = 0; at < grouper->count; at++) {
        uint32_t vector = grouper->order[at].index;
        DriftGroup *group = &groups.group[groups.group_of[vector] = number[grouper->cluster[at]]];

        group->vectors[group->count++] = vector;
    }
    return groups;
}

static void choose_representatives(Groups *groups, Grouper *grouper) {
    uint32_t linked = grouper->index->count;
    double *least = MD_NEW(double, linked);

    for (uint32_t at = 0; at < linked; at++) {
        const float *distances = distances_from(grouper, at);
        uint32_t cluster = grouper->cluster[at];
        uint32_t vector = grouper->order[at].index;
        double sum = 0;

        for (uint32_t other = cluster; other < linked; other++)
            if (grouper->cluster[other] == cluster)
                sum += distances[other] *
                       (double)rows_of(grouper->corpus, grouper->order[other].index);
        if (at == cluster || sum < least[cluster]) {
            least[cluster] = sum;
            groups->group[groups->group_of[vector]].representative = vector;
        }
    }
}

static void add_drift(DriftGroup *group, Grouper *grouper) {
    for (uint32_t i = 0; i < group->count; i++) {
        uint32_t vector = group->vectors[i];

        md_check_interrupts();
        corpus_row(&grouper->raw, grouper->corpus, vector);
        scorer_load(grouper->scorer, &grouper->raw);

        Drift drift = scorer_drift(grouper->scorer);

        group->drift +=
            drift.value * (double)rows_of(grouper->corpus, vector) / (double)group->rows;
        if (vector == group->representative)
            group->nearest_class = drift.nearest_class;
    }
}

Groups groups_find(const Corpus *corpus, Scorer *scorer) {
    uint32_t count = (uint32_t)corpus->vector_index.count;
    Grouper grouper = {.corpus = corpus,
                       .scorer = scorer,
                       .count = count,
                       .order = MD_NEW(Ranked, count),
                       .reach = MD_NEW(float, count),
                       .cluster = MD_NEW(uint32_t, count),
                       .space = *scorer->model};

    for (uint32_t v = 0; v < count; v++)
        grouper.order[v] = (Ranked){.major = corpus->vectors[v].fingerprint, .index = v};
    sort_ranked(grouper.order, count);
    add_columns(&grouper);
    measure_and_sample(&grouper);
    link_sample(&grouper);
    join_others(&grouper);

    Groups groups = gather(&grouper);

    choose_representatives(&groups, &grouper);
    for (uint32_t g = 0; g < groups.count; g++)
        add_drift(&groups.group[g], &grouper);
    return groups;
}

Traits group_traits(const DriftGroup *group, const Corpus *corpus, Scorer *scorer) {
    Tally tally = {0};
    RawRow row = {0};

    for (uint32_t i = 0; i < group->count; i++) {
        const CorpusVector *vector = &corpus->vectors[group->vectors[i]];

        md_check_interrupts();
        corpus_row(&row, corpus, group->vectors[i]);
        for (uint32_t k = 0; row.named && k < row.count; k++)
            row.name[k] = (FeatureName){span_at(&corpus->feature_name, vector->feature[k]),
                                        span_at(&corpus->feature_category, vector->feature[k])};
        tally_add(&tally, &row, (double)rows_of(corpus, group->vectors[i]));
    }
    return traits_of(&tally, scorer);
}
