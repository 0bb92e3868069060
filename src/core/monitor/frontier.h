/*
 * Frontier drift against class drift, after Tripathi et al. (DIMVA 2025). Within each class, a rise
 * in errors means that the boundary moved, and a rise in novel rows that the class looks different.
 * Neither changes with the classes' shares.
 */
#ifndef MDRIFT_CORE_MONITOR_FRONTIER_H
#define MDRIFT_CORE_MONITOR_FRONTIER_H

#include "core/monitor/statistics.h"
#include "core/scorer.h"

/* The side of a row that is a reference only if it calibrates the model. */
#define SIDE_IF_HELD_OUT SIDES

typedef struct ClassDrift {
    const char *name;
    bool is_family;
    Cell rows; /* distinct vectors */
    Cell errors;
    Cell novel;

    /* Corrected. NaN where a side has too few rows. */
    double error_p;
    double novelty_p;
    double share_p;
    const char *verdict;
} ClassDrift;

typedef struct Frontier {
    Scorer *scorer;
    Corpus *labels; /* has no rows: it names the labels as training does */
    KeyMap held_out;
    KeyMap seen[SIDES];
    Cell total;
    ClassDrift *by_label;
    size_t capacity;
} Frontier;

Frontier *frontier_create(const Model *model);

/* Count a normalised row, unless it is a repeat or the model learned from its vector. */
void frontier_add(Frontier *frontier, const RawRow *row, uint32_t label, int side);

/* Benign and malware, in a hierarchical model, then the families, the commonest first. */
ClassDrift *frontier_diagnose(uint32_t *count, const Frontier *frontier);

#endif
