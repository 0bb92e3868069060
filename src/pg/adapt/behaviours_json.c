#include "postgres.h"

#include "core/adapt/behaviours.h"
#include "pg/adapt/behaviours_json.h"
#include "pg/host.h"

#define FAMILY_KEY "family"

static Span span_of_json(const JsonbValue *value) {
    return span_from_server(value->val.string.val, value->val.string.len);
}

static void add_family(StringList *facts, const OptionSpec *spec, const JsonbValue *row) {
    JsonbValue family;
    JsonbValue key;
    JsonbValue value;

    if (row->type != jbvBinary || !JsonContainerIsObject(row->val.binary.data) ||
        !getKeyJsonValueFromContainer(row->val.binary.data, FAMILY_KEY, strlen(FAMILY_KEY),
                                      &family) ||
        family.type != jbvString)
        option_refuse(spec);

    JsonbIterator *iterator = JsonbIteratorInit(row->val.binary.data);

    JsonbIteratorNext(&iterator, &key, true);
    while (JsonbIteratorNext(&iterator, &key, true) == WJB_KEY) {
        md_check_interrupts();
        JsonbIteratorNext(&iterator, &value, true);
        if (value.type == jbvString && value.val.string.val == family.val.string.val)
            continue;
        if (value.type != jbvBool && value.type != jbvNull)
            option_refuse(spec);

        char answer = value.type == jbvNull ? ANSWER_UNKNOWN
                      : value.val.boolean   ? ANSWER_YES
                                            : ANSWER_NO;

        string_list_add(facts, span_of_json(&family));
        string_list_add(facts, span_of_json(&key));
        string_list_add(facts, (Span){&answer, answer != ANSWER_UNKNOWN});
    }
}

void behaviours_from_json(Options *options, const OptionSpec *spec, const JsonbValue *value) {
    JsonbValue row;

    if (value->type != jbvBinary || !JsonContainerIsArray(value->val.binary.data))
        option_refuse(spec);

    JsonbIterator *iterator = JsonbIteratorInit(value->val.binary.data);

    options->given |= option_bit(spec);
    JsonbIteratorNext(&iterator, &row, true);
    while (JsonbIteratorNext(&iterator, &row, true) == WJB_ELEM)
        add_family(option_field(options, spec), spec, &row);
}

void behaviours_to_json(JsonWriter *writer, const OptionSpec *spec, const StringList *facts) {
    const char *family = NULL;

    if (facts->count < FACT_STRINGS)
        return;
    json_open(writer, spec->name, '[');
    for (uint32 at = 0; at + FACT_STRINGS <= facts->count; at += FACT_STRINGS) {
        const char *name = string_at(facts, at + FACT_BEHAVIOUR);
        char answer = *string_at(facts, at + FACT_ANSWER);

        if (!family || strcmp(family, string_at(facts, at + FACT_FAMILY)) != 0) {
            if (family)
                json_close(writer, '}');
            family = string_at(facts, at + FACT_FAMILY);
            json_open(writer, NULL, '{');
            json_string(writer, FAMILY_KEY, family);
        }
        if (answer == ANSWER_UNKNOWN)
            json_string(writer, name, NULL);
        else
            json_bool(writer, name, answer == ANSWER_YES);
    }
    json_close(writer, '}');
    json_close(writer, ']');
}
