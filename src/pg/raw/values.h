/* The arguments and results of the functions that make features. */
#ifndef MDRIFT_PG_RAW_VALUES_H
#define MDRIFT_PG_RAW_VALUES_H

#include "fmgr.h"
#include "utils/array.h"

#include "core/raw/bytes.h"

#define MAX_TOP_GRAMS 1000000

Bytes bytes_argument(FunctionCallInfo fcinfo, int position);

/* Raises unless the integer is in range. */
uint32 bounded_argument(FunctionCallInfo fcinfo, int position, const char *name, int least,
                        int most);

/* An int[] or real[] of zeros, to be filled through ARR_DATA_PTR. */
ArrayType *array_of_zeros(Oid element_type, uint32 count);

/* A jsonb object from n-grams to counts. Names are in the server's encoding, and distinct. */
typedef struct NamedCount {
    const char *name;
    uint32 length;
    uint32 count;
} NamedCount;

/* The entries must be in jsonb's order: shorter names first, then by their bytes. */
Datum counts_to_jsonb(const NamedCount *entries, uint32 count);

#endif
