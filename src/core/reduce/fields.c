#include "core/reduce/fields.h"

#include "core/fingerprint.h"
#include "core/vocabulary.h"

uint64_t field_null_key(Span name) {
    return key_make(fingerprint_of_name(name), KEY_MISSING);
}

static bool field_has(Span field, const Vocabulary *vocabulary, uint32_t column) {
    Span name = span_at(&vocabulary->name, column);

    if (name.length < field.length || memcmp(name.start, field.start, field.length) != 0)
        return false;
    if (name.length == field.length)
        return key_kind(vocabulary->key[column]) != KEY_MISSING;
    return name.start[field.length] == '.' || name.start[field.length] == '[';
}

Fields fields_find(const Vocabulary *vocabulary, const StringList *names, const char *option) {
    Fields fields = {MD_MAX(names->count, 1), vocabulary->count,
                     MD_NEW(uint32_t, vocabulary->count)};
    bool found[MAX_FIELDS + 1] = {0};

    if (names->count > MAX_FIELDS)
        md_raise(FAULT_LIMIT, "Nest some of them in one field.",
                 "option \"%s\" lists more than %d fields", option, MAX_FIELDS);
    if (names->count > 0 && !vocabulary->named)
        md_raise(FAULT_OPTION, "Give the features as a row or a JSON object.",
                 "option \"%s\" lists fields, which positional features lack", option);
    for (uint32_t column = 0; column < vocabulary->count; column++) {
        uint32_t *field = &fields.of[column];

        while (*field < names->count && !field_has(span_at(names, *field), vocabulary, column))
            ++*field;
        found[*field] = true;
    }
    for (uint32_t field = 0; field < names->count; field++)
        if (!found[field])
            md_raise(FAULT_OPTION,
                     "List each field once, as the rows spell it. A row built in place has the "
                     "fields f1, f2 and so on.",
                     "option \"%s\" lists \"%s\", but the model has no feature in that field",
                     option, string_at(names, field));
    return fields;
}

void fields_codec(Codec *codec, Fields *fields, uint32_t columns) {
    codec_count(codec, &fields->count, MAX_FIELDS, "fields");
    if (fields->count == 0)
        return;
    fields->columns = columns;
    codec_indexes(codec, &fields->of, columns, fields->count + 1, "fields");
}
