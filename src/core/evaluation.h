/* Measuring predictions against the truth. A zeroed Evaluation has seen no row. */
#ifndef MDRIFT_CORE_EVALUATION_H
#define MDRIFT_CORE_EVALUATION_H

#include "core/keymap.h"
#include "core/string_list.h"

/* Scores as keys that sort as they do. */
typedef struct ScoreList {
    uint64_t *key;
    size_t count;
    size_t capacity;
} ScoreList;

typedef struct ClassTally {
    uint64_t rows;
    uint64_t predicted;
    uint64_t right;
    ScoreList scores[2]; /* this class's, in the rows of other classes and in its own */
} ClassTally;

typedef struct ConfusionCell {
    uint32_t truth;
    uint32_t predicted;
    uint64_t rows;
} ConfusionCell;

typedef struct Evaluation {
    uint64_t rows;
    uint64_t score_count;
    double loss; /* summed */

    KeyMap class_index;
    StringList class_name;
    ClassTally *classes;
    KeyMap cell_index;
    ConfusionCell *cells;
    size_t class_capacity, cell_capacity;
} Evaluation;

/* NaN where the rows do not define one. */
typedef struct Measures {
    double accuracy;
    double precision;
    double recall;
    double f1;
    double log_loss;
    double auroc;
} Measures;

/* The index of a class. They are numbered from 0 as they first appear. */
uint32_t evaluation_class(Evaluation *evaluation, Span name);

void evaluation_add_row(Evaluation *evaluation, uint32_t truth, uint32_t predicted);

/* A row's score for one class, at most once. A class that gets none has the score 0. */
void evaluation_add_score(Evaluation *evaluation, uint32_t class_index, bool is_truth,
                          double score);

/* The probability that a row's true class was given. */
void evaluation_add_loss(Evaluation *evaluation, double probability);

/*
 * Precision, recall, F1 and AUROC are those of the class `positive`, or with MD_NONE their means
 * over the classes. More rows may be added afterwards.
 */
Measures evaluation_measure(Evaluation *evaluation, uint32_t positive);

#endif
