#include "core/monitor/frontier.h"

#include <math.h>

#include "core/arrays.h"
#include "core/conformal.h"
#include "core/fingerprint.h"

/* For benign and malware, and again for the families. */
#define ALPHA 0.025
#define LEAST_ROWS 5

/* However significant, a rate has not changed unless by this factor. */
#define LEAST_FACTOR 1.25

Frontier *frontier_create(const Model *model) {
    Frontier *frontier = MD_NEW(Frontier, 1);

    if (isinf(drift_cut(model)))
        md_raise(FAULT_METHOD, "Train it on more rows.",
                 "the model has too few calibration rows to tell which rows are novel");
    frontier->scorer = scorer_create(model);
    frontier->labels = corpus_create(&model->options, model->classes.hierarchical);
    frontier->held_out = history_index(model->history.held_out, model->history.held_out_count);
    return frontier;
}

static bool is_wrong(Frontier *frontier, uint32_t label) {
    const Classes *classes = &frontier->scorer->model->classes;
    Prediction prediction = scorer_predict(frontier->scorer);

    if (classes->hierarchical)
        return prediction.malicious != (label != LABEL_BENIGN);
    return strcmp(string_at(&classes->name, prediction.class_index),
                  string_at(&frontier->labels->label_name, label)) != 0;
}

void frontier_add(Frontier *frontier, const RawRow *row, uint32_t label, int side) {
    const Model *model = frontier->scorer->model;
    uint64_t fingerprint = raw_row_fingerprint(row);

    if (keymap_find(&frontier->held_out, fingerprint) == MD_NONE &&
        (side == SIDE_IF_HELD_OUT || history_has(&model->history, fingerprint)))
        return;
    side = side == CURRENT ? CURRENT : REFERENCE;

    size_t seen = frontier->seen[side].count;

    if (keymap_intern(&frontier->seen[side], fingerprint_of_pair(fingerprint, label)) < seen)
        return;
    ARRAY_RESERVE(frontier->by_label, frontier->capacity, (size_t)label + 1);
    scorer_load(frontier->scorer, row);
    scorer_leave_out(frontier->scorer, fingerprint);

    ClassDrift *counts = &frontier->by_label[label];

    frontier->total.rows[side]++;
    counts->rows.rows[side]++;
    counts->errors.rows[side] += is_wrong(frontier, label);
    counts->novel.rows[side] += scorer_drift(frontier->scorer).value > drift_cut(model);
}

static uint32_t list_classes(ClassDrift *out, const Frontier *frontier, uint32_t labels) {
    const StringList *names = &frontier->labels->label_name;
    Ranked *order = MD_NEW(Ranked, labels);
    ClassDrift malware = {.name = "malware"};
    uint32_t families = 0;
    uint32_t count = 0;

    for (uint32_t label = LABEL_UNKNOWN; label < labels; label++) {
        const ClassDrift *family = &frontier->by_label[label];

        malware.rows = cell_plus(malware.rows, family->rows);
        malware.errors = cell_plus(malware.errors, family->errors);
        malware.novel = cell_plus(malware.novel, family->novel);
        if (label != LABEL_UNKNOWN && !cell_is_empty(family->rows))
            order[families++] = (Ranked){UINT64_MAX - (uint64_t)family->rows.rows[CURRENT],
                                         fingerprint_of_name(span_at(names, label)), label};
    }
    if (frontier->scorer->model->classes.hierarchical) {
        out[count] = frontier->by_label[LABEL_BENIGN];
        out[count++].name = string_at(names, LABEL_BENIGN);
        out[count++] = malware;
    }
    sort_ranked(order, families);
    for (uint32_t i = 0; i < families; i++, count++) {
        out[count] = frontier->by_label[order[i].index];
        out[count].name = string_at(names, order[i].index);
        out[count].is_family = true;
    }
    return count;
}

static bool is_testable(const ClassDrift *counts) {
    return fmin(counts->rows.rows[REFERENCE], counts->rows.rows[CURRENT]) >= LEAST_ROWS;
}

/* Benign and malware are corrected apart from the families, whose number would drown them. */
static void test_classes(ClassDrift *classes, uint32_t count, Cell total) {
    double(*p)[3] = md_alloc(count * sizeof(*p));

    for (uint32_t i = 0; i < count; i++) {
        const ClassDrift *c = &classes[i];

        p[i][0] = is_testable(c) ? rise_p_value(c->errors, c->rows) : NAN;
        p[i][1] = is_testable(c) ? rise_p_value(c->novel, c->rows) : NAN;
        p[i][2] = is_testable(c) ? test_shares(c->rows, total).p : NAN;
    }
    correct_p_values((double *)p, 3 * (size_t)count);
    for (uint32_t i = 0; i < count; i++) {
        classes[i].error_p = p[i][0];
        classes[i].novelty_p = p[i][1];
        classes[i].share_p = p[i][2];
    }
}

static bool grew(Cell hits, Cell total, int from, int to) {
    return hits.rows[to] / total.rows[to] >= LEAST_FACTOR * hits.rows[from] / total.rows[from];
}

static const char *verdict_of(const ClassDrift *c, const Frontier *frontier) {
    bool moved = c->error_p <= ALPHA && grew(c->errors, c->rows, REFERENCE, CURRENT);
    bool changed = c->novelty_p <= ALPHA && grew(c->novel, c->rows, REFERENCE, CURRENT);

    if (c->is_family && c->rows.rows[REFERENCE] == 0 &&
        string_list_find(&frontier->scorer->model->classes.name, c->name) == MD_NONE)
        return "new family";
    if (!is_testable(c))
        return "too few rows";
    if (moved || changed)
        return !changed ? "frontier drift" : !moved ? "class drift" : "frontier and class drift";
    if (c->share_p <= ALPHA && (grew(c->rows, frontier->total, REFERENCE, CURRENT) ||
                                grew(c->rows, frontier->total, CURRENT, REFERENCE)))
        return "only its share changed";
    return "no drift found";
}

ClassDrift *frontier_diagnose(uint32_t *count, const Frontier *frontier) {
    uint32_t labels = (uint32_t)MD_MIN(frontier->labels->label_name.count, frontier->capacity);
    ClassDrift *classes = MD_NEW(ClassDrift, labels);

    for (int side = 0; side < SIDES; side++)
        if (frontier->total.rows[side] == 0)
            md_raise(FAULT_DATA,
                     "Label a sample of it, or choose a version that was trained before it.",
                     "the %s period has no labelled row that the model did not learn from",
                     side == CURRENT ? "current" : "reference");
    *count = list_classes(classes, frontier, labels);

    uint32_t sides = frontier->scorer->model->classes.hierarchical ? 2 : 0;

    test_classes(classes, sides, frontier->total);
    test_classes(classes + sides, *count - sides, frontier->total);
    for (uint32_t i = 0; i < *count; i++)
        classes[i].verdict = verdict_of(&classes[i], frontier);
    return classes;
}
