/* A division of a model's columns among some fields of its rows, which an option lists. */
#ifndef MDRIFT_CORE_REDUCE_FIELDS_H
#define MDRIFT_CORE_REDUCE_FIELDS_H

#include "core/row.h"

#define MAX_FIELDS 32

struct Vocabulary;

/* A zeroed Fields has none. */
typedef struct Fields {
    uint32_t count;
    uint32_t columns;
    uint32_t *of; /* [columns] a field, or `count` for none */
} Fields;

/* Columns that were added later belong to no field. */
static inline uint32_t field_of(const Fields *fields, uint32_t column) {
    return column < fields->columns ? fields->of[column] : fields->count;
}

/* The key that a row has where this field is NULL. */
uint64_t field_null_key(Span name);

/*
 * Field "a" has the features "a", "a.b" and "a[1]", but not the mark that it is NULL. With no
 * names, one field has every column. `option` is for messages.
 */
Fields fields_find(const struct Vocabulary *vocabulary, const StringList *names,
                   const char *option);

void fields_codec(Codec *codec, Fields *fields, uint32_t columns);

#endif
