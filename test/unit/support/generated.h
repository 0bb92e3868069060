/* Generated rows with planted classes, and small models of them. */
#ifndef MDRIFT_TEST_GENERATED_H
#define MDRIFT_TEST_GENERATED_H

#include "core/scorer.h"

#define GENERATED_WIDTH 40
#define GENERATED_KINDS 5

typedef enum Shape {
    SHAPE_BITS,    /* positional, about one in seven set */
    SHAPE_NUMBERS, /* positional and dense, of both signs, a few missing */
    SHAPE_TOKENS   /* the bits by name, and two tokens of the row's own */
} Shape;

/* Uniform on [-1, 1). */
float *random_floats(size_t count, Rng *rng);

/* Resolved options from pairs such as "method=hcc hidden=8 hidden=4". Repeats build a list. */
Options options_of(const char *pairs);

/* A normalised row. Kinds from GENERATED_KINDS on are in no corpus. */
RawRow *generated_row(Shape shape, uint32_t kind, Rng *rng);

/* Kind 0 is benign, 1 to 3 are the families "a" to "c", and 4 is malware of no family. */
Corpus *generated_corpus(const Options *options, Shape shape, bool hierarchical, uint32_t rows,
                         uint64_t seed);

/* A model of 200 rows that trains in a moment. */
Model *generated_model(Method method, Shape shape, bool hierarchical);

#endif
