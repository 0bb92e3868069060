#include "postgres.h"

#include "miscadmin.h"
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

Datum counts_to_jsonb(const NamedCount *entries, uint32 count) {
    Numeric shared[SHARED_NUMBERS] = {0};
    JsonbPair *pairs = palloc(count * sizeof(JsonbPair));
    JsonbValue object = {.type = jbvObject, .val.object = {(int)count, pairs}};

    for (uint32 i = 0; i < count; i++) {
        const NamedCount *entry = &entries[i];
        Numeric own = NULL;
        Numeric *number = entry->count < SHARED_NUMBERS ? &shared[entry->count] : &own;

        CHECK_FOR_INTERRUPTS();
        if (!*number)
            *number = int64_to_numeric(entry->count);
        pairs[i].key.type = jbvString;
        pairs[i].key.val.string.val = unconstify(char *, entry->name);
        pairs[i].key.val.string.len = (int)entry->length;
        pairs[i].value.type = jbvNumeric;
        pairs[i].value.val.numeric = *number;
    }

    Jsonb *result = JsonbValueToJsonb(&object);

    pfree(pairs);
    PG_RETURN_JSONB_P(result);
}
