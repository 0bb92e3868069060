#include "core/string_list.h"

#include <string.h>

#include "core/arrays.h"

Span span_of(const char *string) {
    return (Span){string, (uint32_t)strlen(string)};
}

void string_list_add(StringList *list, Span string) {
    ARRAY_RESERVE(list->offset, list->offset_capacity, (size_t)list->count + 2);

    size_t start = list->offset[list->count];
    size_t end = start + string.length + 1;

    if (end > UINT32_MAX)
        md_raise(FAULT_LIMIT, "Use fewer or shorter names.", "names take more than 4 GB");
    ARRAY_RESERVE(list->bytes, list->byte_capacity, end);
    if (string.length > 0)
        memcpy(list->bytes + start, string.start, string.length);
    list->bytes[end - 1] = '\0';
    list->offset[++list->count] = (uint32_t)end;
}

uint32_t string_list_find(const StringList *list, const char *string) {
    for (uint32_t i = 0; i < list->count; i++)
        if (strcmp(string_at(list, i), string) == 0)
            return i;
    return MD_NONE;
}

void string_list_codec(Codec *codec, StringList *list) {
    CODEC_VALUE(codec, list->count);
    codec_offsets(codec, &list->offset, list->count, "names");
    CODEC_ARRAY(codec, list->bytes, list->offset[list->count]);
    for (uint32_t i = 0; i < list->count; i++) {
        uint32_t end = list->offset[i + 1];

        codec_require(codec, end > list->offset[i] && list->bytes[end - 1] == '\0', "names");
    }
}
