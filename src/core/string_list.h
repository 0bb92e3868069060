/* A list of UTF-8 strings in one block. A zeroed StringList is empty. */
#ifndef MDRIFT_CORE_STRING_LIST_H
#define MDRIFT_CORE_STRING_LIST_H

#include "core/codec.h"

/* A string that need not end in a zero byte. */
typedef struct Span {
    const char *start;
    uint32_t length;
} Span;

typedef struct StringList {
    uint32_t count;
    uint32_t *offset; /* [count + 1] */
    char *bytes;      /* every string ends in a zero byte */
    size_t offset_capacity;
    size_t byte_capacity;
} StringList;

static inline const char *string_at(const StringList *list, uint32_t index) {
    return list->bytes + list->offset[index];
}

static inline Span span_at(const StringList *list, uint32_t index) {
    return (Span){string_at(list, index), list->offset[index + 1] - list->offset[index] - 1};
}

Span span_of(const char *string);

/* Not for a list that was decoded. */
void string_list_add(StringList *list, Span string);

/* The string's index, or MD_NONE. */
uint32_t string_list_find(const StringList *list, const char *string);

void string_list_codec(Codec *codec, StringList *list);

#endif
