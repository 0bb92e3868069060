#include "postgres.h"

#include "utils/jsonb.h"
#include "utils/numeric.h"

#include "pg/raw/values.h"

/* Most counts are small, and making a numeric costs more than storing it. */
#define SHARED_NUMBERS 256

Bytes bytes_argument(FunctionCallInfo fcinfo, int position) {
    bytea *value = PG_GETARG_BYTEA_PP(position);

    return (Bytes){(const uint8 *)VARDATA_ANY(value), (uint32)VARSIZE_ANY_EXHDR(value)};
}

uint32 bounded_argument(FunctionCallInfo fcinfo, int position, const char *name, int least,
                        int most) {
    int32 value = PG_GETARG_INT32(position);

    if (value < least || value > most)
        md_raise(FAULT_OPTION, NULL, "%s must be from %d to %d, not %d", name, least, most, value);
    return (uint32)value;
}

ArrayType *array_of_zeros(Oid element_type, uint32 count) {
    if (count == 0)
        return construct_empty_array(element_type);

    size_t size = ARR_OVERHEAD_NONULLS(1) + count * sizeof(int32);
    ArrayType *array = palloc0(size);

    SET_VARSIZE(array, size);
    array->ndim = 1;
    array->elemtype = element_type;
    ARR_DIMS(array)[0] = (int)count;
    ARR_LBOUND(array)[0] = 1;
    return array;
}

/* A count is a numeric of at most three groups of digits: this, with any header and padding. */
#define MOST_NUMBER_BYTES 16

/* Where the next part of an object goes. utils/jsonb.h describes the format, which is on disk. */
typedef struct ObjectWriter {
    JEntry *entries;
    char *data;
    uint32 count;
    uint32 size;
} ObjectWriter;

static inline void write_part(ObjectWriter *writer, JEntry type, uint32 padding, const void *bytes,
                              uint32 length) {
    for (uint32 i = 0; i < padding; i++)
        writer->data[writer->size + i] = 0;
    memcpy(writer->data + writer->size + padding, bytes, length);
    writer->size += padding + length;
    writer->entries[writer->count] =
        type |
        (writer->count % JB_OFFSET_STRIDE ? padding + length : writer->size | JENTRY_HAS_OFF);
    writer->count++;
}

/* JsonbValueToJsonb would take longer than counting the n-grams did. */
Datum counts_to_jsonb(const NamedCount *entries, uint32 count) {
    Numeric shared[SHARED_NUMBERS] = {0};
    size_t header = offsetof(Jsonb, root.children) + 2 * sizeof(JEntry) * count;
    size_t room = header + sizeof(int32);

    for (uint32 i = 0; i < count; i++)
        room += entries[i].length + MOST_NUMBER_BYTES;
    if (room > JENTRY_OFFLENMASK)
        md_raise(FAULT_LIMIT, "Lower top.", "the n-grams do not fit in a jsonb value");

    Jsonb *result = palloc(room);
    ObjectWriter writer = {result->root.children, (char *)result + header};

    for (uint32 i = 0; i < count; i++)
        write_part(&writer, JENTRY_ISSTRING, 0, entries[i].name, entries[i].length);
    for (uint32 i = 0; i < count; i++) {
        Numeric own = NULL;
        Numeric *number = entries[i].count < SHARED_NUMBERS ? &shared[entries[i].count] : &own;

        if (!*number)
            *number = int64_to_numeric(entries[i].count);
        write_part(&writer, JENTRY_ISNUMERIC, INTALIGN(writer.size) - writer.size, *number,
                   VARSIZE(*number));
    }
    result->root.header = count | JB_FOBJECT;
    SET_VARSIZE(result, header + writer.size);
    PG_RETURN_JSONB_P(result);
}
