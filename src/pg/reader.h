/* The one reader of features: from a value of any supported SQL type to a RawRow. */
#ifndef MDRIFT_PG_READER_H
#define MDRIFT_PG_READER_H

#include <float.h>

#include "utils/array.h"
#include "utils/jsonb.h"

#include "core/vocabulary.h"

#define MAX_ROW_FEATURES 10000000
#define MAX_NESTING 32

typedef enum Form {
    FORM_UNSUPPORTED,
    FORM_NUMBER, /* booleans too */
    FORM_TEXT,   /* enums too */
    FORM_BITS,
    FORM_VECTOR,
    FORM_HALFVEC,
    FORM_SPARSEVEC,
    FORM_NUMBER_ARRAY,
    FORM_TEXT_ARRAY,
    FORM_JSONB,
    FORM_JSON,
    FORM_ROW
} Form;

/* How to read values of one type. */
typedef struct Shape {
    Form form;
    Oid scalar; /* the base type of the value, or of an array's elements */
    int16 element_length;
    bool element_by_value;
    char element_alignment;
    struct RowPlan *plan; /* of the last row type met */
    MemoryContext owner;  /* of that plan */
} Shape;

typedef struct Reader {
    MemoryContext context;
    Shape shape;
    RawRow row;
    const Vocabulary *vocabulary; /* of the present call */
} Reader;

/* Raises unless features can have this type. */
Reader *reader_create(Oid type, MemoryContext context);

/*
 * The row lasts until the next call; its names last as long as the value and the current context.
 * If `columns` has any, only those fields are read, and all must be there. Text is taken for an
 * untyped literal of the kind that `vocabulary` has, and refused if that is NULL.
 */
RawRow *reader_read(Reader *reader, Datum value, const StringList *columns,
                    const Vocabulary *vocabulary);

/* The rest is shared by the reader's own files. */

Shape shape_of(Oid type);
double number_of(Datum value, Oid type);
Span text_of(Datum value, Oid type);
ArrayType *flat_array(Datum value);
Jsonb *jsonb_of(Datum value, Form form);
void reader_reserve(Reader *reader, size_t more);

/* Beyond the range of a real, numbers are as large as one can be. */
static inline float narrow(double number) {
    return (float)MD_CLAMP(number, -FLT_MAX, FLT_MAX);
}

_Noreturn void refuse_not_finite(const char *feature, double number);

/* Append a positional value's features, and return its width. `name` is for messages, or NULL. */
uint32 read_positional(Reader *reader, const Shape *shape, Datum value, const Span *name);
uint32 read_positional_json(Reader *reader, JsonbContainer *array);

void read_tokens(Reader *reader, const Shape *shape, Datum value, const Span *name);
void read_json(Reader *reader, Jsonb *json, const StringList *columns);
void read_row(Reader *reader, Shape *shape, Datum value, const StringList *columns,
              const Span *name, int depth);

/* Append one named feature. `key` is the name's fingerprint. */
void add_number(Reader *reader, Span name, uint64 key, double number);
void add_missing(Reader *reader, Span name, uint64 key);
void add_category(Reader *reader, Span name, uint64 key, Span category);
void add_json(Reader *reader, Span name, JsonbValue *value, int depth);

/* "outer.inner", and "outer[position]" counting from 1. */
Span nested_name(Span outer, Span inner, int depth);
Span element_name(Span outer, uint64 index);

_Noreturn void refuse_lacking_column(const char *column);

#endif
