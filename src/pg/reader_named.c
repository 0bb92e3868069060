/*
 * Reading features by name: tokens and JSON.
 *
 * A token is a number that is 1. Nested objects give names like "a.b", numbers in an array names
 * like "a[2]", and strings in an array are so many categories of the array's name.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "miscadmin.h"

#include "core/fingerprint.h"
#include "pg/host.h"
#include "pg/reader.h"

/* Keeps a long name with many children from growing into a great deal of memory. */
#define MAX_PARENT_NAME 1024

static inline void add(Reader *reader, uint64 key, float value, Span name, Span category) {
    RawRow *row = &reader->row;

    CHECK_FOR_INTERRUPTS();
    if (unlikely(row->count == row->capacity))
        reader_reserve(reader, 1);
    row->key[row->count] = key;
    row->value[row->count] = value;
    row->name[row->count++] = (FeatureName){name, category};
}

void add_number(Reader *reader, Span name, uint64 key, double number) {
    if (!isfinite(number))
        refuse_not_finite(psprintf("\"%s\"", pnstrdup(name.start, name.length)), number);
    if (narrow(number) != 0)
        add(reader, key_make(key, KEY_NUMBER), narrow(number), name, (Span){0});
}

void add_missing(Reader *reader, Span name, uint64 key) {
    add(reader, key_make(key, KEY_MISSING), 1, name, (Span){0});
}

void add_category(Reader *reader, Span name, uint64 key, Span category) {
    add(reader, key_make(fingerprint_of_pair(key, fingerprint_of_name(category)), KEY_CATEGORY), 1,
        name, category);
}

static char *parent_name(Span outer) {
    if (outer.length > MAX_PARENT_NAME)
        md_raise(FAULT_LIMIT, "Shorten the names.",
                 "a feature that holds others has a name of more than %d bytes", MAX_PARENT_NAME);
    return pnstrdup(outer.start, outer.length);
}

static void check_depth(int depth) {
    if (depth >= MAX_NESTING)
        md_raise(FAULT_LIMIT, "Flatten them.", "features are nested more than %d deep",
                 MAX_NESTING);
}

Span nested_name(Span outer, Span inner, int depth) {
    check_depth(depth);
    return span_of(psprintf("%s.%.*s", parent_name(outer), (int)inner.length, inner.start));
}

Span element_name(Span outer, uint64 index) {
    return span_of(psprintf("%s[%llu]", parent_name(outer), (unsigned long long)index + 1));
}

static void add_token(Reader *reader, const Span *name, Span token) {
    if (name)
        add_category(reader, *name, fingerprint_of_name(*name), token);
    else
        add(reader, key_make(fingerprint_of_name(token), KEY_NUMBER), 1, token, (Span){0});
}

/* A NULL among tokens names nothing, so it is passed over. */
void read_tokens(Reader *reader, const Shape *shape, Datum value, const Span *name) {
    ArrayType *array = flat_array(value);
    int count = ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array));
    Datum *elements;
    bool *nulls;

    reader_reserve(reader, count);
    deconstruct_array(array, ARR_ELEMTYPE(array), shape->element_length, shape->element_by_value,
                      shape->element_alignment, &elements, &nulls, &count);
    for (int i = 0; i < count; i++)
        if (!nulls[i])
            add_token(reader, name, text_of(elements[i], shape->scalar));
}

static Span string_of_json(const JsonbValue *value) {
    return span_from_server(value->val.string.val, value->val.string.len);
}

/* Whether the first element that is not null, if any, is a string. */
static bool holds_tokens(JsonbContainer *array, bool otherwise) {
    JsonbIterator *iterator = JsonbIteratorInit(array);
    JsonbValue element;

    JsonbIteratorNext(&iterator, &element, true);
    while (JsonbIteratorNext(&iterator, &element, true) == WJB_ELEM)
        if (element.type != jbvNull)
            return element.type == jbvString;
    return otherwise;
}

/* `name` is NULL at the top. */
static void add_children(Reader *reader, const Span *name, JsonbContainer *container, int depth) {
    bool tokens = JsonContainerIsArray(container) && holds_tokens(container, !name);
    JsonbIterator *iterator = JsonbIteratorInit(container);
    JsonbIteratorToken token;
    JsonbValue value;
    Span key = {0};

    check_depth(depth);
    JsonbIteratorNext(&iterator, &value, true);
    for (uint64 index = 0; (token = JsonbIteratorNext(&iterator, &value, true)) != WJB_DONE;
         index++)
        if (token == WJB_KEY)
            key = string_of_json(&value);
        else if (token == WJB_VALUE)
            add_json(reader, name ? nested_name(*name, key, depth) : key, &value, depth + 1);
        else if (token != WJB_ELEM || (tokens && value.type == jbvNull))
            continue;
        else if (value.type == jbvString)
            add_token(reader, name, string_of_json(&value));
        else if (name)
            add_json(reader, element_name(*name, index), &value, depth + 1);
        else
            md_raise(FAULT_DATA, "A JSON array of features holds only numbers or only tokens.",
                     "feature %llu is not a token", (unsigned long long)index + 1);
}

void add_json(Reader *reader, Span name, JsonbValue *value, int depth) {
    uint64 key = fingerprint_of_name(name);
    JsonbValue scalar;

    if (value->type == jbvBinary && JsonbExtractScalar(value->val.binary.data, &scalar))
        value = &scalar;
    if (value->type == jbvNumeric)
        add_number(reader, name, key, number_of(NumericGetDatum(value->val.numeric), NUMERICOID));
    else if (value->type == jbvBool)
        add_number(reader, name, key, value->val.boolean);
    else if (value->type == jbvString)
        add_category(reader, name, key, string_of_json(value));
    else if (value->type == jbvNull)
        add_missing(reader, name, key);
    else
        add_children(reader, &name, value->val.binary.data, depth);
}

static void read_json_columns(Reader *reader, Jsonb *json, const StringList *columns) {
    for (uint32 i = 0; i < columns->count; i++) {
        const char *key = name_to_server(string_at(columns, i));
        JsonbValue value;

        if (!JB_ROOT_IS_OBJECT(json) ||
            !getKeyJsonValueFromContainer(&json->root, key, (int)strlen(key), &value))
            refuse_lacking_column(string_at(columns, i));
        add_json(reader, span_at(columns, i), &value, 1);
    }
}

void read_json(Reader *reader, Jsonb *json, const StringList *columns) {
    if (JB_ROOT_IS_SCALAR(json))
        md_raise(FAULT_DATA, "If it is a string that holds JSON, use (features #>> '{}')::jsonb.",
                 "JSON features must be an object or an array, not a scalar");
    if (columns->count > 0)
        read_json_columns(reader, json, columns);
    else if (JB_ROOT_IS_OBJECT(json) || holds_tokens(&json->root, JB_ROOT_COUNT(json) == 0))
        add_children(reader, NULL, &json->root, 0);
    else {
        reader->row.named = false;
        reader->row.width = read_positional_json(reader, &json->root);
    }
}
