#include "postgres.h"

#include <math.h>

#include "common/shortest_dec.h"
#include "utils/builtins.h"
#include "utils/json.h"

#include "pg/host.h"
#include "pg/json_writer.h"

static void begin_item(JsonWriter *writer, const char *key, const char *start) {
    if (!writer->text.data)
        initStringInfo(&writer->text);
    if (writer->follows)
        appendStringInfoChar(&writer->text, ',');
    if (key) {
        escape_json(&writer->text, name_to_server(key));
        appendStringInfoChar(&writer->text, ':');
    }
    appendStringInfoString(&writer->text, start);
    writer->follows = true;
}

void json_open(JsonWriter *writer, const char *key, char bracket) {
    begin_item(writer, key, (char[]){bracket, '\0'});
    writer->follows = false;
}

void json_close(JsonWriter *writer, char bracket) {
    appendStringInfoChar(&writer->text, bracket);
    writer->follows = true;
}

void json_string(JsonWriter *writer, const char *key, const char *string) {
    begin_item(writer, key, string ? "" : "null");
    if (string)
        escape_json(&writer->text, name_to_server(string));
}

void json_bool(JsonWriter *writer, const char *key, bool value) {
    begin_item(writer, key, value ? "true" : "false");
}

void json_number(JsonWriter *writer, const char *key, double number) {
    begin_item(writer, key, isfinite(number) ? double_to_shortest_decimal(number) : "null");
}

void json_real(JsonWriter *writer, const char *key, float number) {
    begin_item(writer, key, isfinite(number) ? float_to_shortest_decimal(number) : "null");
}

Datum json_finish(JsonWriter *writer) {
    return DirectFunctionCall1(jsonb_in, CStringGetDatum(writer->text.data));
}
