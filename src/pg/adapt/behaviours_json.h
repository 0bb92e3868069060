/* The option `behaviours` as JSON: the rows of a table, each a family and a boolean a behaviour. */
#ifndef MDRIFT_PG_ADAPT_BEHAVIOURS_JSON_H
#define MDRIFT_PG_ADAPT_BEHAVIOURS_JSON_H

#include "utils/jsonb.h"

#include "core/options.h"
#include "pg/json_writer.h"

void behaviours_from_json(Options *options, const OptionSpec *spec, const JsonbValue *value);
void behaviours_to_json(JsonWriter *writer, const OptionSpec *spec, const StringList *facts);

#endif
