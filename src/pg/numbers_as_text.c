#include "postgres.h"

#include "miscadmin.h"

#include "core/arrays.h"
#include "core/fingerprint.h"
#include "pg/host.h"
#include "pg/numbers_as_text.h"

/* A few values lose little by being categories. */
#define LEAST_DISTINCT 5

typedef struct Texts {
    uint32 all;
    uint32 numbers;
    uint32 example;
} Texts;

/* In any locale's spelling. Dates and addresses have more than one dash or point. */
static bool looks_like_number(Span text) {
    uint32 digits = 0;
    uint32 points = 0;

    for (uint32 i = 0; i < text.length; i++) {
        char c = text.start[i];
        bool exponent =
            (c == 'e' || c == 'E') && i + 1 < text.length && strchr("+-", text.start[i + 1]);

        if (c >= '0' && c <= '9')
            digits++;
        else if (c == '.')
            points++;
        else if (exponent && digits > 0)
            i++;
        else if (c != ',' && c != ' ' && (digits > 0 || (c != '-' && c != '+')))
            return false;
    }
    return digits > 0 && points <= 1;
}

/* Whole numbers are common as tokens, such as the ids of API calls. Fractions are not. */
static bool is_number(const Corpus *corpus, uint32 feature, Span *text) {
    bool token = key_kind(corpus->feature_key[feature]) != KEY_CATEGORY;

    *text = span_at(token ? &corpus->feature_name : &corpus->feature_category, feature);
    return looks_like_number(*text) && (!token || memchr(text->start, '.', text->length));
}

void warn_of_numbers_as_text(const Corpus *corpus) {
    KeyMap names = {0};
    size_t capacity = 1;
    Texts *texts = MD_NEW(Texts, capacity);
    const Texts *first = NULL;
    int count = 0;
    Span text;

    for (uint32 f = 0; corpus->named && f < corpus->feature_index.count; f++) {
        bool token = key_kind(corpus->feature_key[f]) != KEY_CATEGORY;
        uint32 name = keymap_intern(
            &names, token ? 0 : fingerprint_of_name(span_at(&corpus->feature_name, f)));

        CHECK_FOR_INTERRUPTS();
        ARRAY_RESERVE(texts, capacity, (size_t)name + 1);
        texts[name].all++;
        if (is_number(corpus, f, &text) && texts[name].numbers++ == 0)
            texts[name].example = f;
    }
    for (size_t i = 0; i < names.count; i++)
        if (texts[i].numbers >= LEAST_DISTINCT && texts[i].numbers > texts[i].all / 2 &&
            count++ == 0)
            first = &texts[i];
    if (!first)
        return;
    is_number(corpus, first->example, &text);
    ereport(WARNING, errcode(ERRCODE_DATATYPE_MISMATCH),
            key_kind(corpus->feature_key[first->example]) == KEY_CATEGORY
                ? errmsg("feature \"%s\" holds numbers as text, which are learned as categories",
                         name_to_server(string_at(&corpus->feature_name, first->example)))
                : errmsg("the features are numbers as text, which are learned as tokens"),
            errdetail("For example: \"%s\". Features like this: %d.", text.start, count),
            errhint("Cast them to a number type. If they are codes, put a letter before each."));
}

void refuse_number_as_text(const Vocabulary *vocabulary, Span name, uint64 key, Span text) {
    if (vocabulary && looks_like_number(text) &&
        keymap_find(&vocabulary->index, key_make(key, KEY_NUMBER)) != MD_NONE)
        md_raise(FAULT_DATA, "Cast the column to a number type.",
                 "feature \"%.*s\" is text, but the model learned it as a number", (int)name.length,
                 name.start);
}
