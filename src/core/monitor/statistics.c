#include "core/monitor/statistics.h"

#include <math.h>

#include "core/arrays.h"

#define PRECISION 1e-15

/* The regularised upper incomplete gamma function, by its series or its continued fraction. */
double chi_square_tail(double statistic, double degrees) {
    double a = degrees / 2;
    double x = statistic / 2;

    if (x <= 0)
        return 1;

    double factor = exp(a * log(x) - x - lgamma(a));

    if (x < a + 1) {
        double term = 1 / a;
        double sum = term;

        for (int n = 1; term > sum * PRECISION; n++)
            sum += term *= x / (a + n);
        return fmax(1 - factor * sum, 0);
    }

    double b = x + 1 - a;
    double c = INFINITY;
    double d = 1 / b;
    double fraction = d;

    for (int n = 1; n < 100000 && (n == 1 || fabs(c * d - 1) > PRECISION); n++) {
        b += 2;
        d = 1 / (b - n * (n - a) * d);
        c = b - n * (n - a) / c;
        fraction *= c * d;
    }
    return factor * fraction;
}

double kolmogorov_tail(double statistic) {
    double sum = 0;

    /* Here the tail is within 1e-12 of 1, and the series converges slowly. */
    if (statistic < 0.2)
        return 1;
    for (int k = 1; k <= 32; k++)
        sum += (k % 2 ? 2 : -2) * exp(-2 * k * k * statistic * statistic);
    return MD_CLAMP(sum, 0, 1);
}

static double both(Cell cell) {
    return cell.rows[REFERENCE] + cell.rows[CURRENT];
}

static double log_choose(double n, double k) {
    return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1);
}

/* How many of the hits would fall among the current rows by chance. */
typedef struct Hypergeometric {
    double hits;
    Cell total;
    double mode;
} Hypergeometric;

static Hypergeometric hypergeometric(Cell hits, Cell total) {
    return (Hypergeometric){
        both(hits), total, floor((both(hits) + 1) * (total.rows[CURRENT] + 1) / (both(total) + 2))};
}

static double chance_of(const Hypergeometric *h, double k) {
    if (k < 0 || k > h->hits || k > h->total.rows[CURRENT] ||
        h->hits - k > h->total.rows[REFERENCE])
        return 0;
    return exp(log_choose(h->total.rows[CURRENT], k) +
               log_choose(h->total.rows[REFERENCE], h->hits - k) -
               log_choose(both(h->total), h->hits));
}

/* From k outwards, away from the mode, the sum of the chances that are at most `most`. */
static double tail_from(const Hypergeometric *h, double k, int step, double most) {
    double sum = 0;

    for (int64_t i = 0;; i++) {
        double chance = chance_of(h, k + (double)(i * step));

        if (!(chance > sum * PRECISION))
            return sum;
        if (chance <= most)
            sum += chance;
        md_check_interrupts();
    }
}

double rise_p_value(Cell hits, Cell total) {
    Hypergeometric h = hypergeometric(hits, total);
    double k = hits.rows[CURRENT];
    double p = k > h.mode ? tail_from(&h, k, 1, 2) : 1 - tail_from(&h, k - 1, -1, 2);

    return MD_CLAMP(p, 0, 1);
}

static double fisher_two_sided(Cell hits, Cell total) {
    Hypergeometric h = hypergeometric(hits, total);

    if (hits.rows[CURRENT] == h.mode)
        return 1;

    /* The slack keeps rounding from telling equal chances apart. */
    double most = chance_of(&h, hits.rows[CURRENT]) * (1 + 1e-7);

    return fmin(tail_from(&h, h.mode, -1, most) + tail_from(&h, h.mode + 1, 1, most), 1);
}

bool cell_is_testable(Cell cell, Cell total) {
    return both(cell) * fmin(total.rows[REFERENCE], total.rows[CURRENT]) >=
           LEAST_EXPECTED * both(total);
}

static Test chi_square(const Cell *cells, size_t count, Cell total, double continuity) {
    double statistic = 0;

    for (size_t i = 0; i < count; i++)
        for (int side = 0; side < SIDES; side++) {
            double expected = both(cells[i]) * total.rows[side] / both(total);
            double excess = fmax(fabs(cells[i].rows[side] - expected) - continuity, 0);

            statistic += excess * excess / expected;
        }
    return (Test){"chi-square", statistic, chi_square_tail(statistic, (double)count - 1)};
}

Test test_shares(Cell hits, Cell total) {
    Cell cells[] = {
        hits,
        {{total.rows[REFERENCE] - hits.rows[REFERENCE], total.rows[CURRENT] - hits.rows[CURRENT]}}};

    if (cell_is_testable(cells[0], total) && cell_is_testable(cells[1], total))
        return chi_square(cells, 2, total, 0.5);
    return (Test){"fisher", NAN, fisher_two_sided(hits, total)};
}

Test test_cells(const Cell *cells, size_t count, Cell total) {
    return count <= 2 ? test_shares(cells[0], total) : chi_square(cells, count, total, 0);
}

double stability_index(const Cell *cells, size_t count, Cell total) {
    double sum = 0;

    for (size_t i = 0; i < count; i++) {
        double p = cells[i].rows[REFERENCE] / total.rows[REFERENCE];
        double q = cells[i].rows[CURRENT] / total.rows[CURRENT];

        if (p == q)
            continue;
        if (p == 0)
            p = fmin(0.5 / total.rows[REFERENCE], q / 2);
        if (q == 0)
            q = fmin(0.5 / total.rows[CURRENT], p / 2);
        sum += (p - q) * log(p / q);
    }
    return sum;
}

double jensen_shannon_distance(const Cell *cells, size_t count, Cell total) {
    double sum = 0;

    for (size_t i = 0; i < count; i++) {
        double p = cells[i].rows[REFERENCE] / total.rows[REFERENCE];
        double q = cells[i].rows[CURRENT] / total.rows[CURRENT];

        sum += (p > 0 ? p * log2(2 * p / (p + q)) : 0) + (q > 0 ? q * log2(2 * q / (p + q)) : 0);
    }
    return sqrt(MD_CLAMP(sum / 2, 0, 1));
}

void correct_p_values(double *p, size_t count) {
    Ranked *order = MD_NEW(Ranked, count);
    size_t tests = 0;
    double highest = 0;

    /* The bits of a double that is not negative order as it does. */
    for (size_t i = 0; i < count; i++)
        if (!isnan(p[i])) {
            order[tests].index = (uint32_t)i;
            memcpy(&order[tests++].major, &p[i], sizeof(double));
        }
    sort_ranked(order, tests);
    for (size_t i = 0; i < tests; i++) {
        highest = fmax(highest, fmin(p[order[i].index] * (double)(tests - i), 1));
        p[order[i].index] = highest;
    }
    md_free(order);
}
