/*
 * The goals of explanations, and the reference rows that they copy values from. A target meets the
 * goal itself, so the search ends at the latest when the row has become the target.
 */
#include "core/explain/explain.h"

#include <math.h>

#include "core/conformal.h"
#include "core/logits.h"

/* Nobody reads more, and each costs a few scorings of the row. */
#define MAX_EDITS 1000

/* For a row that does not drift. */
#define LARGEST_DIFFERENCES 10

/* How many reference rows are scored in looking for targets. */
#define PROBES 32

#define VERDICT_TARGETS 4

/* Tokens all move a row equally far towards a target; this much of the drift orders them. */
#define TIE_BREAK 0.01f

/* The reference rows of some classes, best first. */
typedef struct Shortlist {
    uint32_t count;
    Neighbor best[PROBES];
} Shortlist;

/* Of the classes from `first` up to `end`, or if `outside`, of all others. */
static Shortlist shortlist(const Model *model, const float *distances, uint32_t first, uint32_t end,
                           bool outside) {
    const References *references = &model->references;
    float *allowed = MD_NEW(float, references->count);
    Shortlist list;

    for (uint32_t r = 0; r < references->count; r++) {
        bool inside = references->class_index[r] >= first && references->class_index[r] < end;

        allowed[r] = inside != outside ? distances[r] : INFINITY;
    }
    list.count = neighbors_nearest(list.best, PROBES, allowed, references->count);
    md_free(allowed);
    return list;
}

static float *distances_from(Scorer *scorer, const RawRow *row) {
    scorer_load(scorer, row);
    return array_copy(scorer_reference_distances(scorer),
                      scorer->model->references.count * sizeof(float));
}

/* Squared, from each reference row's embedding to its class's centre. */
static float *distances_from_centres(const Model *model) {
    const References *references = &model->references;
    size_t width = embedding_width(model);
    float *out = MD_NEW(float, references->count);

    for (size_t k = 0; k < width; k++)
        for (size_t r = 0; r < references->count; r++) {
            float gap = references->embedding[k * references->count + r] -
                        model->centroids.centre[references->class_index[r] * width + k];

            out[r] += gap * gap;
        }
    return out;
}

static bool ends_well(const Path *path) {
    return path->count > 0 && path->steps[path->count - 1].after.met;
}

/* The shortest of `best` and the paths to the first `targets` listed rows that meet the goal. */
static Path shortest_path(Path best, Scorer *scorer, const RawRow *row, Goal goal, Shortlist list,
                          uint32_t targets) {
    RawRow target = {0};
    uint32_t scorings = 0;

    for (uint32_t i = 0; i < list.count && targets > 0 && best.count != 1; i++) {
        goal.target = list.best[i].reference;
        raw_row_of_reference(&target, scorer->model, goal.target);
        scorer_load(scorer, &target);
        if (!goal.read(scorer, &goal).met)
            continue;

        Path path = search_edits(scorer, row, &goal, MAX_EDITS);

        if (ends_well(&path) && (!ends_well(&best) || path.count < best.count))
            best = path;
        scorings += path.scorings;
        targets = scorings > ENOUGH_SCORINGS ? 0 : targets - 1;
    }
    return best;
}

/* Drift falls towards any class, so the way to one class is measured by the distance to it. */
static Reading read_drift(Scorer *scorer, const Goal *goal) {
    Drift drift = scorer_drift(scorer);
    Reading reading = {drift.value, drift.value <= goal->cut, drift.value, drift.nearest_class};

    if (goal->class_index == MD_NONE)
        return reading;
    reading.met &= drift.nearest_class == goal->class_index;
    reading.cost = model_is_published(scorer->model)
                       ? scorer_centroid_distances(scorer)[goal->class_index]
                       : scorer_reference_distances(scorer)[goal->target] + TIE_BREAK * drift.value;
    return reading;
}

/* From the first listed row that differs at all: a training row is its own nearest. */
static Path largest_differences(Scorer *scorer, const RawRow *row, uint32_t class_index,
                                Shortlist list) {
    Goal goal = {.read = read_drift, .cut = -INFINITY, .class_index = class_index};
    Path path = {.target = MD_NONE};

    for (uint32_t i = 0; i < list.count && path.count == 0; i++) {
        goal.target = list.best[i].reference;
        path = search_edits(scorer, row, &goal, LARGEST_DIFFERENCES);
    }
    return path;
}

Path explain_drift(Scorer *scorer, const RawRow *row, uint32_t class_index) {
    const Model *model = scorer->model;
    Goal goal = {.read = read_drift, .cut = drift_cut(model), .class_index = class_index};
    float *distances =
        model_is_published(model) ? distances_from_centres(model) : distances_from(scorer, row);
    Path path = {.target = MD_NONE};

    scorer_load(scorer, row);

    Reading start = read_drift(scorer, &goal);
    uint32_t compared = class_index == MD_NONE ? start.class_index : class_index;
    Shortlist list = shortlist(model, distances, compared, compared + 1, false);

    if (!start.met)
        path = shortest_path(path, scorer, row, goal, list, 1);

    /* A family can be so small or so scattered that even its own rows drift. */
    if (!start.met && !ends_well(&path) && class_index == MD_NONE)
        path = shortest_path(path, scorer, row, goal,
                             shortlist(model, distances, compared, compared + 1, true), 1);
    return ends_well(&path) ? path : largest_differences(scorer, row, compared, list);
}

float class_log_odds(Scorer *scorer, uint32_t class_index) {
    const Classes *classes = &scorer->model->classes;

    if (class_is_benign(classes, class_index))
        return -scorer_logit(scorer);
    if (family_count(classes) == 1)
        return 0;

    const Families *families = scorer_families(scorer);
    float rival =
        families->logit[class_index == families->best ? families->second : families->best];
    double sum = 0;

    for (uint32_t c = first_family(classes); c < class_count(classes); c++)
        sum += c == class_index ? 0 : exp((double)families->logit[c] - rival);
    return families->logit[class_index] - rival - (float)log(sum);
}

static Reading read_verdict(Scorer *scorer, const Goal *goal) {
    const Classes *classes = &scorer->model->classes;
    Prediction prediction = scorer_predict(scorer);
    Reading reading = {.shown = classes->hierarchical ? prediction.p_malicious : prediction.p_class,
                       .class_index = prediction.class_index};

    if (goal->class_index == MD_NONE) {
        reading.met = scorer_side(scorer) != goal->side;
        reading.cost = -scorer_nonconformity(scorer, goal->side);
        return reading;
    }
    reading.met = prediction.class_index == goal->class_index;
    reading.cost = -class_log_odds(scorer, goal->class_index);

    /* To be of a family, the row must also be malware. */
    if (classes->hierarchical && !class_is_benign(classes, goal->class_index))
        reading.cost = (float)(softplus(reading.cost) + softplus(goal->cut - scorer_logit(scorer)));
    return reading;
}

Path explain_verdict(Scorer *scorer, const RawRow *row, uint32_t class_index) {
    const Model *model = scorer->model;
    float *distances = distances_from(scorer, row);
    Goal goal = {read_verdict, verdict_cut(model), class_index, scorer_side(scorer), MD_NONE};
    Path none = {.target = MD_NONE};
    bool malicious = model->classes.hierarchical && goal.side == 1;
    uint32_t pivot = class_index != MD_NONE ? class_index : malicious ? 0 : goal.side;

    if (read_verdict(scorer, &goal).met)
        return none;
    return shortest_path(
        none, scorer, row, goal,
        shortlist(model, distances, pivot, pivot + 1, class_index == MD_NONE && !malicious),
        VERDICT_TARGETS);
}
