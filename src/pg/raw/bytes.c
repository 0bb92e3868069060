/* The SQL functions of bytea. */
#include "postgres.h"

#include "catalog/pg_type.h"

#include "pg/raw/values.h"

#define MAX_BUCKETS (1 << 20)
#define MAX_IMAGE_SIDE 1024
#define MAX_WINDOWS 50000000

PG_FUNCTION_INFO_V1(mdrift_byte_histogram);
Datum mdrift_byte_histogram(PG_FUNCTION_ARGS) {
    uint32 n = bounded_argument(fcinfo, 1, "n", 1, MAX_BYTE_GRAM);
    uint32 buckets = bounded_argument(fcinfo, 2, "buckets", 1, MAX_BUCKETS);
    ArrayType *counts = array_of_zeros(INT4OID, buckets);

    bytes_gram_histogram((uint32 *)ARR_DATA_PTR(counts), buckets, bytes_argument(fcinfo, 0), n);
    PG_RETURN_ARRAYTYPE_P(counts);
}

/* Hexadecimal names of one length sort as the n-grams do. */
PG_FUNCTION_INFO_V1(mdrift_byte_ngrams);
Datum mdrift_byte_ngrams(PG_FUNCTION_ARGS) {
    uint32 n = bounded_argument(fcinfo, 1, "n", 1, MAX_BYTE_GRAM);
    uint32 top = bounded_argument(fcinfo, 2, "top", 1, MAX_TOP_GRAMS);
    uint32 count;
    GramCount *grams = bytes_top_grams(&count, bytes_argument(fcinfo, 0), n, top);
    NamedCount *entries = palloc(count * sizeof(NamedCount));
    char *name = palloc((size_t)count * 2 * n);

    for (uint32 i = 0; i < count; i++) {
        entries[i] = (NamedCount){name, 2 * n, grams[i].count};
        for (uint32 digit = 2 * n; digit-- > 0;)
            *name++ = "0123456789abcdef"[grams[i].gram >> 4 * digit & 15];
    }
    return counts_to_jsonb(entries, count);
}

PG_FUNCTION_INFO_V1(mdrift_entropy);
Datum mdrift_entropy(PG_FUNCTION_ARGS) {
    PG_RETURN_FLOAT8(bytes_entropy(bytes_argument(fcinfo, 0)));
}

PG_FUNCTION_INFO_V1(mdrift_entropy_series);
Datum mdrift_entropy_series(PG_FUNCTION_ARGS) {
    uint32 width = bounded_argument(fcinfo, 1, "width", 1, MAX_ENTROPY_WIDTH);
    uint32 step = bounded_argument(fcinfo, 2, "step", 1, PG_INT32_MAX);
    Bytes bytes = bytes_argument(fcinfo, 0);
    uint32 windows = entropy_window_count(bytes, width, step);

    if (windows > MAX_WINDOWS)
        md_raise(FAULT_LIMIT, "Take a larger step.", "the series would have %u windows, over %d",
                 windows, MAX_WINDOWS);

    ArrayType *series = array_of_zeros(FLOAT4OID, windows);

    bytes_entropy_series((float *)ARR_DATA_PTR(series), bytes, width, step);
    PG_RETURN_ARRAYTYPE_P(series);
}

PG_FUNCTION_INFO_V1(mdrift_compression_ratio);
Datum mdrift_compression_ratio(PG_FUNCTION_ARGS) {
    PG_RETURN_FLOAT8(bytes_compression_ratio(bytes_argument(fcinfo, 0)));
}

PG_FUNCTION_INFO_V1(mdrift_byte_image);
Datum mdrift_byte_image(PG_FUNCTION_ARGS) {
    uint32 width = bounded_argument(fcinfo, 1, "width", 1, MAX_IMAGE_SIDE);
    uint32 height = bounded_argument(fcinfo, 2, "height", 1, MAX_IMAGE_SIDE);
    ArrayType *image = array_of_zeros(FLOAT4OID, width * height);

    bytes_image((float *)ARR_DATA_PTR(image), width, height, bytes_argument(fcinfo, 0));
    PG_RETURN_ARRAYTYPE_P(image);
}
