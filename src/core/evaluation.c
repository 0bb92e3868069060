#include "core/evaluation.h"

#include <math.h>

#include "core/arrays.h"
#include "core/fingerprint.h"
#include "core/radix.h"

#define MAX_CLASSES 100000
#define MAX_CELLS 1000000
#define MAX_SCORES 200000000

/* Keeps one confident error from making the log loss infinite. */
#define LEAST_PROBABILITY 1e-15

static uint64_t key_of_score(double score) {
    uint64_t bits;

    memcpy(&bits, &score, sizeof(bits));
    return score < 0 ? ~bits : bits | 1ULL << 63;
}

static void require_room(uint64_t count, int most, const char *what) {
    if (count >= (uint64_t)most)
        md_raise(FAULT_LIMIT, "Check the columns given, or evaluate a sample.",
                 "cannot evaluate more than %d %s", most, what);
}

uint32_t evaluation_class(Evaluation *evaluation, Span name) {
    uint32_t index = keymap_intern(&evaluation->class_index, fingerprint_of_name(name));

    if (index == evaluation->class_name.count) {
        require_room(index, MAX_CLASSES, "classes");
        string_list_add(&evaluation->class_name, name);
        ARRAY_RESERVE(evaluation->classes, evaluation->class_capacity, (size_t)index + 1);
    }
    return index;
}

void evaluation_add_row(Evaluation *evaluation, uint32_t truth, uint32_t predicted) {
    uint32_t cell = keymap_intern(&evaluation->cell_index, (uint64_t)truth << 32 | predicted);

    require_room(cell, MAX_CELLS, "pairs of a true and a predicted class");
    ARRAY_RESERVE(evaluation->cells, evaluation->cell_capacity, (size_t)cell + 1);
    evaluation->cells[cell] = (ConfusionCell){truth, predicted, evaluation->cells[cell].rows + 1};
    evaluation->classes[truth].rows++;
    evaluation->classes[truth].right += truth == predicted;
    evaluation->classes[predicted].predicted++;
    evaluation->rows++;
}

void evaluation_add_score(Evaluation *evaluation, uint32_t class_index, bool is_truth,
                          double score) {
    ScoreList *list = &evaluation->classes[class_index].scores[is_truth];

    if (score == 0)
        return;
    require_room(evaluation->score_count++, MAX_SCORES, "scores");
    ARRAY_RESERVE(list->key, list->capacity, list->count + 1);
    list->key[list->count++] = key_of_score(score);
}

void evaluation_add_loss(Evaluation *evaluation, double probability) {
    evaluation->loss -= log(fmax(probability, LEAST_PROBABILITY));
}

/* The share of the pairs of an own row and another in which the own scores higher; ties half. */
static double class_auroc(ClassTally *tally, uint64_t rows) {
    ScoreList *others = &tally->scores[0];
    ScoreList *own = &tally->scores[1];
    uint64_t zero = key_of_score(0);
    double other_zeros = (double)(rows - tally->rows - others->count);
    double below_zero = other_zeros / 2;
    double wins = 0;
    size_t below = 0;
    size_t not_above = 0;

    radix_sort(others->key, others->count, UINT64_MAX);
    radix_sort(own->key, own->count, UINT64_MAX);
    for (size_t i = 0; i < own->count; i++) {
        while (below < others->count && others->key[below] < own->key[i])
            below++;
        while (not_above < others->count && others->key[not_above] <= own->key[i])
            not_above++;
        wins += (double)(below + not_above) / 2 + (own->key[i] > zero ? other_zeros : 0);
    }
    for (size_t i = 0; i < others->count; i++)
        below_zero += others->key[i] < zero;
    wins += below_zero * (double)(tally->rows - own->count);
    return wins / ((double)tally->rows * (double)(rows - tally->rows));
}

static Measures class_measures(ClassTally *tally, uint64_t rows) {
    double right = (double)tally->right;

    return (Measures){.precision = right / (double)tally->predicted,
                      .recall = right / (double)tally->rows,
                      .f1 = 2 * right / (double)(tally->rows + tally->predicted),
                      .auroc = class_auroc(tally, rows)};
}

/* As in scikit-learn, a class that is only true or only predicted counts with zeros. */
static Measures mean_measures(Evaluation *evaluation) {
    Measures sum = {0};
    double occurring = 0;
    double true_classes = 0;

    for (uint32_t c = 0; c < evaluation->class_name.count; c++) {
        ClassTally *tally = &evaluation->classes[c];
        Measures one = class_measures(tally, evaluation->rows);

        occurring += tally->rows + tally->predicted > 0;
        true_classes += tally->rows > 0;
        sum.auroc += tally->rows > 0 ? one.auroc : 0;
        if (tally->right > 0) {
            sum.precision += one.precision;
            sum.recall += one.recall;
            sum.f1 += one.f1;
        }
    }
    return (Measures){.precision = sum.precision / occurring,
                      .recall = sum.recall / occurring,
                      .f1 = sum.f1 / occurring,
                      .auroc = sum.auroc / true_classes};
}

Measures evaluation_measure(Evaluation *evaluation, uint32_t positive) {
    Measures measures = positive == MD_NONE
                            ? mean_measures(evaluation)
                            : class_measures(&evaluation->classes[positive], evaluation->rows);
    uint64_t right = 0;

    for (uint32_t c = 0; c < evaluation->class_name.count; c++)
        right += evaluation->classes[c].right;
    measures.accuracy = (double)right / (double)evaluation->rows;
    measures.log_loss = evaluation->loss / (double)evaluation->rows;
    return measures;
}
