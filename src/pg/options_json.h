/* Options to and from JSON. */
#ifndef MDRIFT_PG_OPTIONS_JSON_H
#define MDRIFT_PG_OPTIONS_JSON_H

#include "utils/jsonb.h"

#include "core/options.h"
#include "pg/json_writer.h"

/* Not yet resolved. NULL, like a null option, gives nothing. */
Options options_from_json(Jsonb *json);

/* The options that have a value and that the method uses, as members of an open object. */
void options_to_json(JsonWriter *writer, const Options *options);

#endif
