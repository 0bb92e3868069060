/*
 * The classes of a model: benign first if it is hierarchical, then the families by name. Rows of
 * no known family make one class with an empty name, though none is akin to another.
 */
#ifndef MDRIFT_CORE_CLASSES_H
#define MDRIFT_CORE_CLASSES_H

#include "core/corpus.h"

typedef struct Classes {
    bool hierarchical;
    StringList name;
    uint64_t *rows; /* labelled rows of each */
} Classes;

static inline uint32_t class_count(const Classes *classes) {
    return classes->name.count;
}

/* The first class that is not benign. */
static inline uint32_t first_family(const Classes *classes) {
    return classes->hierarchical;
}

static inline uint32_t family_count(const Classes *classes) {
    return class_count(classes) - first_family(classes);
}

static inline bool class_is_benign(const Classes *classes, uint32_t class_index) {
    return class_index < first_family(classes);
}

static inline bool class_is_unknown(const Classes *classes, uint32_t class_index) {
    return !class_is_benign(classes, class_index) && !*string_at(&classes->name, class_index);
}

/* What a verdict tells apart: benign (0) and malware (1), or else the families. */
static inline uint32_t side_count(const Classes *classes) {
    return classes->hierarchical ? 2 : class_count(classes);
}

static inline uint32_t side_of(const Classes *classes, uint32_t class_index) {
    return classes->hierarchical ? class_index > 0 : class_index;
}

/* Returns the class of each of the corpus's labels. Raises unless there are two sides. */
uint32_t *classes_learn(Classes *out, const Corpus *corpus);

void classes_codec(Codec *codec, Classes *classes);

#endif
