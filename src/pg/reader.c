/* Telling the supported types apart, and sending each to its reader. */
#include "postgres.h"

#include <math.h>

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif

#include "pg/host.h"
#include "pg/reader.h"
#include "pg/version.h"

#define TYPES_HINT                                                                                 \
    "Features are a bit string, an array of numbers or booleans, a pgvector type, text[], jsonb "  \
    "or a row."

/* pgvector is never required, so its types are known by name. Only superusers make base types. */
static Form form_of_extension_type(Oid type) {
    HeapTuple tuple = SearchSysCache1(TYPEOID, ObjectIdGetDatum(type));
    Form form = FORM_UNSUPPORTED;

    if (!HeapTupleIsValid(tuple))
        return form;

    Form_pg_type entry = (Form_pg_type)GETSTRUCT(tuple);
    const char *name = NameStr(entry->typname);

    if (entry->typtype == TYPTYPE_ENUM)
        form = FORM_TEXT;
    else if (entry->typtype == TYPTYPE_COMPOSITE)
        form = FORM_ROW;
    else if (entry->typtype == TYPTYPE_BASE && entry->typlen == -1)
        form = strcmp(name, "vector") == 0      ? FORM_VECTOR
               : strcmp(name, "halfvec") == 0   ? FORM_HALFVEC
               : strcmp(name, "sparsevec") == 0 ? FORM_SPARSEVEC
               : strcmp(name, "citext") == 0    ? FORM_TEXT
                                                : FORM_UNSUPPORTED;
    ReleaseSysCache(tuple);
    return form;
}

static Form form_of(Oid type) {
    switch (type) {
    case BOOLOID:
    case INT2OID:
    case INT4OID:
    case INT8OID:
    case FLOAT4OID:
    case FLOAT8OID:
    case NUMERICOID:
        return FORM_NUMBER;
    case TEXTOID:
    case VARCHAROID:
    case BPCHAROID:
    case NAMEOID:
        return FORM_TEXT;
    case BITOID:
    case VARBITOID:
        return FORM_BITS;
    case JSONBOID:
        return FORM_JSONB;
    case JSONOID:
        return FORM_JSON;
    case RECORDOID:
        return FORM_ROW;
    default:
        return form_of_extension_type(type);
    }
}

Shape shape_of(Oid type) {
    Oid base = getBaseType(type);
    Oid element = get_element_type(base);
    Shape shape = {.scalar = OidIsValid(element) ? getBaseType(element) : base};

    shape.form = form_of(shape.scalar);
    if (OidIsValid(element)) {
        shape.form = shape.form == FORM_NUMBER ? FORM_NUMBER_ARRAY
                     : shape.form == FORM_TEXT ? FORM_TEXT_ARRAY
                                               : FORM_UNSUPPORTED;
        get_typlenbyvalalign(element, &shape.element_length, &shape.element_by_value,
                             &shape.element_alignment);
    }
    return shape;
}

/*
 * PostgreSQL converts a numeric by printing and parsing it. The stored form of ordinary ones is a
 * 16-bit header and digits in base 10,000, and pg_upgrade keeps it fixed (utils/adt/numeric.c).
 * Summing them in extended precision is far more exact than the real that a feature becomes.
 */
static double numeric_to_double(Datum value) {
    enum { KIND = 0xC000, SHORT = 0x8000, NEGATIVE = 0x2000, WEIGHT_SIGN = 0x40, WEIGHT = 0x3F };
    static const long double powers[] = {1, 1e4L, 1e8L, 1e12L, 1e16L, 1e20L, 1e24L};
    const struct varlena *stored = PG_DETOAST_DATUM_PACKED(value);
    int count = (int)VARSIZE_ANY_EXHDR(stored) / 2 - 1;
    uint16 header;
    long double digits = 0;

    memcpy(&header, VARDATA_ANY(stored), sizeof(header));
    if (count == 0 && (header & KIND) == SHORT)
        return 0;

    int exponent = (header & WEIGHT) - (header & WEIGHT_SIGN) - (count - 1);

    if ((header & KIND) != SHORT || Max(count, abs(exponent)) >= (int)lengthof(powers))
        return DatumGetFloat8(DirectFunctionCall1(numeric_float8_no_overflow, value));
    for (int i = 1; i <= count; i++) {
        int16 digit;

        memcpy(&digit, VARDATA_ANY(stored) + i * sizeof(digit), sizeof(digit));
        digits = digits * 10000 + digit;
    }
    digits = exponent < 0 ? digits / powers[-exponent] : digits * powers[exponent];
    return (double)(header & NEGATIVE ? -digits : digits);
}

double number_of(Datum value, Oid type) {
    switch (type) {
    case BOOLOID:
        return DatumGetBool(value);
    case INT2OID:
        return DatumGetInt16(value);
    case INT4OID:
        return DatumGetInt32(value);
    case INT8OID:
        return (double)DatumGetInt64(value);
    case FLOAT4OID:
        return DatumGetFloat4(value);
    case FLOAT8OID:
        return DatumGetFloat8(value);
    default:
        return numeric_to_double(value);
    }
}

Span text_of(Datum value, Oid type) {
    if (type != TEXTOID && type != VARCHAROID && type != BPCHAROID && get_typlen(type) != -1) {
        const char *name = type == NAMEOID ? NameStr(*DatumGetName(value))
                                           : DatumGetCString(DirectFunctionCall1(enum_out, value));

        return span_from_server(name, strlen(name));
    }

    text *string = DatumGetTextPP(value);
    int length = (int)VARSIZE_ANY_EXHDR(string);

    if (type == BPCHAROID)
        length = bpchartruelen(VARDATA_ANY(string), length);
    return span_from_server(VARDATA_ANY(string), length);
}

ArrayType *flat_array(Datum value) {
    ArrayType *array = DatumGetArrayTypeP(value);

    if (ARR_NDIM(array) > 1)
        md_raise(FAULT_DATA, "Flatten it with ARRAY(SELECT unnest(features)).",
                 "expected an array of one dimension, not %d", ARR_NDIM(array));
    return array;
}

Jsonb *jsonb_of(Datum value, Form form) {
    if (form != FORM_JSONB)
        value = DirectFunctionCall1(jsonb_in, CStringGetDatum(TextDatumGetCString(value)));
    return DatumGetJsonbP(value);
}

void refuse_not_finite(const char *feature, double number) {
    md_raise(FAULT_DATA, "Use NULL for a missing value.", "feature %s is %s", feature,
             isnan(number) ? "NaN" : "infinite");
}

void refuse_lacking_column(const char *column) {
    md_raise(FAULT_DATA, "The model was trained on columns, and needs all of them. NULL will do.",
             "the features lack the column \"%s\"", column);
}

void reader_reserve(Reader *reader, size_t more) {
    size_t count = reader->row.count + more;

    if (count <= reader->row.capacity)
        return;
    if (count > MAX_ROW_FEATURES)
        md_raise(FAULT_LIMIT, "Reduce the features before storing them.",
                 "a row has more than %d features", MAX_ROW_FEATURES);

    MemoryContext previous = MemoryContextSwitchTo(reader->context);

    raw_row_reserve(&reader->row, count);
    reader->row.capacity = MD_MIN(reader->row.capacity, MAX_ROW_FEATURES);
    MemoryContextSwitchTo(previous);
}

Reader *reader_create(Oid type, MemoryContext context) {
    Shape shape = shape_of(type);

    version_require();
    if (shape.form == FORM_UNSUPPORTED || shape.form == FORM_NUMBER)
        ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
                errmsg("features cannot be of type %s", format_type_be(type)), errhint(TYPES_HINT));

    Reader *reader = MemoryContextAllocZero(context, sizeof(Reader));

    reader->context = context;
    reader->shape = shape;
    reader->shape.owner = context;
    reader_reserve(reader, 1);
    return reader;
}

/* Whether the text starts as {"name": does, which no array does. */
static bool starts_json_object(const char *at) {
    at += 1 + strspn(at + 1, " \t\r\n");
    if (*at == '}')
        return true;
    if (*at++ != '"')
        return false;
    while (*at && *at != '"')
        at += at[0] == '\\' && at[1] ? 2 : 1;
    return *at && at[1 + strspn(at + 1, " \t\r\n")] == ':';
}

/* An untyped literal or parameter arrives as text. Parse it as the type that it is written as. */
static Datum parse_literal(Shape *shape, Span literal, const Vocabulary *vocabulary) {
    char *string = name_to_server(pnstrdup(literal.start, literal.length));

    string += strspn(string, " \t\r\n");
    if (!vocabulary || (vocabulary->named && *string != '{' && *string != '['))
        ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH), errmsg("features cannot be plain text"),
                errhint("Cast it, or split it with string_to_array. " TYPES_HINT));
    if (*string == '[' || (*string == '{' && starts_json_object(string))) {
        *shape = shape_of(JSONBOID);
        return OidInputFunctionCall(F_JSONB_IN, string, JSONBOID, -1);
    }
    if (*string != '{') {
        *shape = shape_of(VARBITOID);
        return OidInputFunctionCall(F_VARBIT_IN, string, VARBITOID, -1);
    }
    *shape = shape_of(vocabulary->named ? TEXTARRAYOID : FLOAT8ARRAYOID);
    return OidInputFunctionCall(F_ARRAY_IN, string, shape->scalar, -1);
}

RawRow *reader_read(Reader *reader, Datum value, const StringList *columns,
                    const Vocabulary *vocabulary) {
    Shape literal;
    Shape *shape = &reader->shape;
    RawRow *row = &reader->row;

    if (shape->form == FORM_TEXT) {
        value = parse_literal(&literal, text_of(value, shape->scalar), vocabulary);
        shape = &literal;
    }
    reader->vocabulary = vocabulary;
    row->count = row->width = 0;
    row->named = true;
    if (shape->form == FORM_ROW)
        read_row(reader, shape, value, columns, NULL, 0);
    else if (shape->form == FORM_JSONB || shape->form == FORM_JSON)
        read_json(reader, jsonb_of(value, shape->form), columns);
    else if (columns->count > 0)
        refuse_lacking_column(string_at(columns, 0));
    else if (shape->form == FORM_TEXT_ARRAY)
        read_tokens(reader, shape, value, NULL);
    else {
        row->named = false;
        row->width = read_positional(reader, shape, value, NULL);
    }
    return row;
}
