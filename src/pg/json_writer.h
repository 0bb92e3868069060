/* Building a jsonb value from the outside in. Start with {0}. */
#ifndef MDRIFT_PG_JSON_WRITER_H
#define MDRIFT_PG_JSON_WRITER_H

#include "lib/stringinfo.h"

typedef struct JsonWriter {
    StringInfoData text;
    bool follows; /* the next item needs a comma */
} JsonWriter;

/* Inside an object each takes a key; elsewhere the key is NULL. Strings are UTF-8. */
void json_open(JsonWriter *writer, const char *key, char bracket);
void json_close(JsonWriter *writer, char bracket);
void json_string(JsonWriter *writer, const char *key, const char *string); /* NULL is null */
void json_bool(JsonWriter *writer, const char *key, bool value);
void json_number(JsonWriter *writer, const char *key, double number); /* null unless finite */
void json_real(JsonWriter *writer, const char *key, float number);

Datum json_finish(JsonWriter *writer);

#endif
