/* N-grams of text[] and bigint[]. An n-gram's name is its tokens with spaces between them. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "utils/builtins.h"

#include "core/fingerprint.h"
#include "core/raw/sequence.h"
#include "pg/raw/values.h"
#include "pg/reader.h"

/* Half of what a jsonb value can hold. */
#define MAX_NAME_BYTES (128 * 1024 * 1024)

static Span span_of_text(Datum value) {
    text *string = DatumGetTextPP(value);

    return (Span){VARDATA_ANY(string), (uint32)VARSIZE_ANY_EXHDR(string)};
}

static void count_grams(Sequence *sequence, ArrayType *array) {
    ArrayIterator iterator = array_create_iterator(array, 0, NULL);
    Datum value;
    bool is_null;

    while (array_iterate(iterator, &value, &is_null)) {
        CHECK_FOR_INTERRUPTS();
        if (is_null)
            sequence_add_gap(sequence);
        else if (ARR_ELEMTYPE(array) == INT8OID)
            sequence_add(sequence, fingerprint_of_pair(0, (uint64)DatumGetInt64(value)));
        else
            sequence_add(sequence, fingerprint_of_name(span_of_text(value)));
    }
}

/* Spaces and backslashes inside a token get a backslash, so that no two n-grams share a name. */
static void append_token(StringInfo names, Datum value, Oid type) {
    char digits[MAXINT8LEN + 1];
    Span token = type == INT8OID ? (Span){digits, (uint32)pg_lltoa(DatumGetInt64(value), digits)}
                                 : span_of_text(value);

    if ((size_t)names->len + token.length > MAX_NAME_BYTES)
        md_raise(FAULT_LIMIT, "Lower top or n, or shorten the tokens.",
                 "the names of the n-grams take more than %d MB", MAX_NAME_BYTES >> 20);
    enlargeStringInfo(names, 2 * (int)token.length + 1);
    for (uint32 i = 0; i < token.length; i++) {
        if (token.start[i] == ' ' || token.start[i] == '\\')
            names->data[names->len++] = '\\';
        names->data[names->len++] = token.start[i];
    }
}

/* The n-grams come in their order of appearance, so one more walk of the array names them all. */
static NamedCount *name_grams(const GramCount *grams, uint32 count, uint32 n, ArrayType *array) {
    NamedCount *entries = palloc(count * sizeof(NamedCount));
    ArrayIterator iterator = array_create_iterator(array, 0, NULL);
    Datum recent[MAX_TOKEN_GRAM] = {0};
    uint32 read = 0;
    bool is_null;
    StringInfoData names;

    initStringInfo(&names);
    for (uint32 i = 0; i < count; i++) {
        uint32 first = grams[i].gram;
        int before = names.len;

        for (; read < first + n; read++) {
            CHECK_FOR_INTERRUPTS();
            array_iterate(iterator, &recent[read % MAX_TOKEN_GRAM], &is_null);
        }
        for (uint32 at = first; at < first + n; at++) {
            if (at > first)
                appendStringInfoChar(&names, ' ');
            append_token(&names, recent[at % MAX_TOKEN_GRAM], ARR_ELEMTYPE(array));
        }
        entries[i] = (NamedCount){NULL, (uint32)(names.len - before), grams[i].count};
    }
    for (uint32 i = 0, at = 0; i < count; at += entries[i++].length)
        entries[i].name = names.data + at;
    return entries;
}

static int compare_names(const void *left, const void *right) {
    const NamedCount *a = left;
    const NamedCount *b = right;

    CHECK_FOR_INTERRUPTS();
    if (a->length != b->length)
        return a->length < b->length ? -1 : 1;
    return memcmp(a->name, b->name, a->length);
}

PG_FUNCTION_INFO_V1(mdrift_sequence_ngrams);
Datum mdrift_sequence_ngrams(PG_FUNCTION_ARGS) {
    Sequence sequence = {.n = bounded_argument(fcinfo, 1, "n", 1, MAX_TOKEN_GRAM)};
    uint32 top = bounded_argument(fcinfo, 2, "top", 1, MAX_TOP_GRAMS);
    ArrayType *array = flat_array(PG_GETARG_DATUM(0));
    uint32 count;

    count_grams(&sequence, array);

    GramCount *grams = sequence_top_grams(&count, &sequence, top);
    NamedCount *entries = name_grams(grams, count, sequence.n, array);

    /* This is PostgreSQL's own qsort, which an error may leave. */
    qsort(entries, count, sizeof(NamedCount), compare_names);
    return counts_to_jsonb(entries, count);
}
