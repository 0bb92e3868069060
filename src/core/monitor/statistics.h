/* Hypothesis tests, and distances between two sets of counts. */
#ifndef MDRIFT_CORE_MONITOR_STATISTICS_H
#define MDRIFT_CORE_MONITOR_STATISTICS_H

#include "core/host.h"

/* Below this expected count, the chi-square distribution is a poor approximation. */
#define LEAST_EXPECTED 5

enum { REFERENCE, CURRENT, SIDES };

/* How many rows of each population fall in one bin. */
typedef struct Cell {
    double rows[SIDES];
} Cell;

static inline bool cell_is_empty(Cell cell) {
    return cell.rows[REFERENCE] == 0 && cell.rows[CURRENT] == 0;
}

static inline Cell cell_plus(Cell a, Cell b) {
    return (Cell){{a.rows[REFERENCE] + b.rows[REFERENCE], a.rows[CURRENT] + b.rows[CURRENT]}};
}

static inline Cell cell_minus(Cell a, Cell b) {
    return (Cell){{a.rows[REFERENCE] - b.rows[REFERENCE], a.rows[CURRENT] - b.rows[CURRENT]}};
}

typedef struct Test {
    const char *name; /* NULL when there was nothing to test */
    double statistic;
    double p;
} Test;

/* The chance of a value at least this large. */
double chi_square_tail(double statistic, double degrees);
double kolmogorov_tail(double statistic);

/* Fisher's exact test that `hits` are a larger share of the current rows than of the reference. */
double rise_p_value(Cell hits, Cell total);

/* Whether the shares differ: chi-square with Yates's correction, or Fisher's for small counts. */
Test test_shares(Cell hits, Cell total);

/* Chi-square over cells of which none is empty on both sides, and that add up to `total`. */
Test test_cells(const Cell *cells, size_t count, Cell total);

/* Whether the smaller side expects enough rows in this cell for a chi-square test. */
bool cell_is_testable(Cell cell, Cell total);

/* An empty bin counts as half a row, or as half the other side's share if that is less. */
double stability_index(const Cell *cells, size_t count, Cell total);

/* The square root of the divergence in bits: from 0 to 1. */
double jensen_shannon_distance(const Cell *cells, size_t count, Cell total);

/* Holm's correction, in place. A NaN is no test, and stays. */
void correct_p_values(double *p, size_t count);

#endif
