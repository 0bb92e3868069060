#include "postgres.h"

#include <limits.h>

#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "utils/varlena.h"

#include "pg/adapt/behaviours_json.h"
#include "pg/host.h"
#include "pg/options_json.h"
#include "pg/reader.h"

static _Noreturn void refuse_unknown(const char *key) {
    int length = (int)Min(strlen(key), NAMEDATALEN);
    const char *nearest = NULL;
    int least = INT_MAX;

    for (uint32 i = 0; i < option_count; i++) {
        const char *name = option_specs[i].name;

        /* Leaving letters out costs least, so that "alpha" finds "drift_alpha". */
        int distance = varstr_levenshtein(key, pg_mbcliplen(key, length, length), name,
                                          (int)strlen(name), 1, 4, 4, true);

        if (distance < least) {
            least = distance;
            nearest = name;
        }
    }
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("unknown option \"%s\"", key),
            errhint("Did you mean \"%s\"?", nearest));
    pg_unreachable();
}

static void add_scalar(Options *options, const OptionSpec *spec, const JsonbValue *value) {
    if (value->type == jbvNumeric)
        option_add_number(options, spec,
                          number_of(NumericGetDatum(value->val.numeric), NUMERICOID));
    else if (value->type == jbvBool && spec->type == OPTION_FLAG)
        option_add_number(options, spec, value->val.boolean);
    else if (value->type == jbvString)
        option_add_name(options, spec,
                        span_from_server(value->val.string.val, value->val.string.len));
    else
        option_refuse(spec);
}

/* A list of one may be given as its element. */
static void add_value(Options *options, const OptionSpec *spec, const JsonbValue *value) {
    if (spec->type == OPTION_FACTS) {
        behaviours_from_json(options, spec, value);
        return;
    }
    if (value->type != jbvBinary) {
        add_scalar(options, spec, value);
        return;
    }
    if (!JsonContainerIsArray(value->val.binary.data) ||
        (spec->type != OPTION_WIDTHS && spec->type != OPTION_NAMES))
        option_refuse(spec);

    JsonbIterator *iterator = JsonbIteratorInit(value->val.binary.data);
    JsonbValue element;

    options->given |= option_bit(spec);
    JsonbIteratorNext(&iterator, &element, true);
    while (JsonbIteratorNext(&iterator, &element, true) == WJB_ELEM)
        add_scalar(options, spec, &element);
}

Options options_from_json(Jsonb *json) {
    Options options = {0};
    JsonbValue key;
    JsonbValue value;

    if (!json)
        return options;
    if (!JB_ROOT_IS_OBJECT(json))
        md_raise(FAULT_OPTION, "For example: '{\"method\": \"hcc\", \"seed\": 1}'.",
                 "options must be a JSON object");

    JsonbIterator *iterator = JsonbIteratorInit(&json->root);

    JsonbIteratorNext(&iterator, &key, true);
    while (JsonbIteratorNext(&iterator, &key, true) == WJB_KEY) {
        const char *name = pnstrdup(key.val.string.val, key.val.string.len);
        const OptionSpec *spec = option_find(name);

        if (!spec)
            refuse_unknown(name);
        JsonbIteratorNext(&iterator, &value, true);
        if (value.type != jbvNull)
            add_value(&options, spec, &value);
    }
    return options;
}

static void write_option(JsonWriter *writer, const OptionSpec *spec, const void *field,
                         bool given) {
    const StringList *names = field;
    const Widths *widths = field;

    if (spec->type == OPTION_METHOD)
        json_string(writer, spec->name, method_names[*(const uint32 *)field]);
    else if (spec->type == OPTION_FACTS)
        behaviours_to_json(writer, spec, names);
    else if (spec->type == OPTION_FLAG)
        json_bool(writer, spec->name, *(const uint32 *)field);
    else if (spec->type == OPTION_INTEGER || spec->type == OPTION_REAL) {
        double number = spec->type == OPTION_REAL ? *(const double *)field : *(const uint32 *)field;

        if (given || number >= spec->least)
            json_number(writer, spec->name, number);
    } else if (spec->type == OPTION_WIDTHS) {
        json_open(writer, spec->name, '[');
        for (uint32 i = 0; i < widths->count; i++)
            json_number(writer, NULL, widths->width[i]);
        json_close(writer, ']');
    } else if (spec->type == OPTION_NAME && names->count > 0)
        json_string(writer, spec->name, string_at(names, 0));
    else if (names->count > 0) {
        json_open(writer, spec->name, '[');
        for (uint32 i = 0; i < names->count; i++)
            json_string(writer, NULL, string_at(names, i));
        json_close(writer, ']');
    }
}

void options_to_json(JsonWriter *writer, const Options *options) {
    const OptionSpec *unused_cut = options->target_fpr > 0 ? option_find("threshold") : NULL;

    for (const OptionSpec *spec = option_specs; spec < option_specs + option_count; spec++)
        if (spec->methods & 1U << options->method && spec != unused_cut)
            write_option(writer, spec, option_field(options, spec),
                         options->given & option_bit(spec));
}
