#include "core/raw/sax.h"

#include <math.h>

#include "core/raw/cover.h"

/* A spread below this share of the mean is rounding; so is a z-score this far below a cut. */
#define ROUNDING 1e-9

/* Newton's method from zero, where the distribution is steepest, never overshoots. */
static double normal_quantile(double p) {
    double z = 0;

    for (int i = 0; i < 8; i++)
        z -= (erfc(-z * M_SQRT1_2) / 2 - p) * sqrt(2 * M_PI) * exp(z * z / 2);
    return z;
}

Alphabet alphabet_make(uint32_t letters) {
    Alphabet alphabet = {.letters = letters};

    for (uint32_t i = 1; i < letters; i++)
        alphabet.cut[i - 1] = normal_quantile((double)i / letters);
    return alphabet;
}

void segment_means(double *out, uint32_t segments, const double *series, size_t count) {
    for (uint32_t s = 0; s < segments; s++) {
        Cover cover = cover_of(s, segments, count);

        md_check_interrupts();
        out[s] = cover.first == cover.last ? series[cover.first]
                                           : cover_sum(series, cover) * segments / (double)count;
    }
}

void sax_word(char *word, uint32_t segments, const Alphabet *alphabet, const double *series,
              size_t count) {
    double *means = MD_NEW(double, segments);
    double mean;
    double squares = 0;

    segment_means(&mean, 1, series, count);
    segment_means(means, segments, series, count);
    for (size_t i = 0; i < count; i++)
        squares += (series[i] - mean) * (series[i] - mean);

    double spread = sqrt(squares / (double)count);

    for (uint32_t s = 0; s < segments; s++) {
        double z = spread > ROUNDING * fabs(mean) ? (means[s] - mean) / spread : 0;
        uint32_t letter = 0;

        while (letter + 1 < alphabet->letters && z + ROUNDING >= alphabet->cut[letter])
            letter++;
        word[s] = (char)('a' + letter);
    }
    md_free(means);
}

static uint32_t letter_of(char c, const Alphabet *alphabet) {
    uint32_t letter = (uint32_t)(c - 'a');

    if (letter >= alphabet->letters)
        md_raise(FAULT_DATA, "Give the number of letters that the words were made with.",
                 "a word of %u letters can hold only \"a\" to \"%c\"", alphabet->letters,
                 'a' + alphabet->letters - 1);
    return letter;
}

double sax_distance(Span a, Span b, const Alphabet *alphabet) {
    double squares = 0;

    if (a.length != b.length)
        md_raise(FAULT_DATA, "Make both with the same number of segments.",
                 "cannot compare words of %u and %u segments", a.length, b.length);
    for (uint32_t s = 0; s < a.length; s++) {
        uint32_t one = letter_of(a.start[s], alphabet);
        uint32_t other = letter_of(b.start[s], alphabet);
        uint32_t low = MD_MIN(one, other);
        uint32_t high = MD_MAX(one, other);
        double gap = high > low ? alphabet->cut[high - 1] - alphabet->cut[low] : 0;

        if (s % 65536 == 65535)
            md_check_interrupts();
        squares += gap * gap;
    }
    return sqrt(squares / MD_MAX(a.length, 1));
}
