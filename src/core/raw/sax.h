/* Symbolic aggregate approximation (Lin et al., 2003): the shape of a series as a short word. */
#ifndef MDRIFT_CORE_RAW_SAX_H
#define MDRIFT_CORE_RAW_SAX_H

#include "core/string_list.h"

#define MAX_LETTERS 26

/* The cuts that divide a standard normal distribution into equally likely letters. */
typedef struct Alphabet {
    uint32_t letters;
    double cut[MAX_LETTERS - 1];
} Alphabet;

Alphabet alphabet_make(uint32_t letters);

/* out[segments]: the means of equal parts of at least one value. A value may be shared by parts. */
void segment_means(double *out, uint32_t segments, const double *series, size_t count);

/* word[segments], in letters from "a". A flat series gets the letter that holds zero. */
void sax_word(char *word, uint32_t segments, const Alphabet *alphabet, const double *series,
              size_t count);

/* A lower bound on the root mean square difference of the two z-normalised series. */
double sax_distance(Span a, Span b, const Alphabet *alphabet);

#endif
