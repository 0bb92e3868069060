/* The SQL functions of a series of numbers. */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "utils/builtins.h"

#include "core/raw/sax.h"
#include "pg/raw/values.h"
#include "pg/reader.h"

#define MAX_SEGMENTS 65536

typedef struct Series {
    const double *value;
    size_t count;
} Series;

/* Values must fit a real, which also keeps their squares finite. */
static Series series_argument(FunctionCallInfo fcinfo) {
    ArrayType *array = flat_array(PG_GETARG_DATUM(0));
    Series series = {(const double *)ARR_DATA_PTR(array),
                     (size_t)ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array))};

    if (array_contains_nulls(array))
        md_raise(FAULT_DATA, "Drop them with array_remove(series, NULL).",
                 "a series cannot hold NULL values");
    for (size_t i = 0; i < series.count; i++)
        if (!(fabs(series.value[i]) <= FLT_MAX))
            md_raise(FAULT_DATA, "Values must be finite, and within the range of a real.",
                     "value %zu of the series is %g", i + 1, series.value[i]);
    return series;
}

static const Alphabet *alphabet_argument(FunctionCallInfo fcinfo) {
    uint32 letters = bounded_argument(fcinfo, 2, "letters", 2, MAX_LETTERS);
    FmgrInfo *function = fcinfo->flinfo;

    if (!function->fn_extra)
        function->fn_extra = MemoryContextAllocZero(function->fn_mcxt, sizeof(Alphabet));

    Alphabet *alphabet = function->fn_extra;

    if (alphabet->letters != letters)
        *alphabet = alphabet_make(letters);
    return alphabet;
}

PG_FUNCTION_INFO_V1(mdrift_segment_means);
Datum mdrift_segment_means(PG_FUNCTION_ARGS) {
    uint32 segments = bounded_argument(fcinfo, 1, "segments", 1, MAX_SEGMENTS);
    Series series = series_argument(fcinfo);

    if (series.count == 0)
        PG_RETURN_NULL();

    double *means = MD_NEW(double, segments);
    ArrayType *result = array_of_zeros(FLOAT4OID, segments);
    float *out = (float *)ARR_DATA_PTR(result);

    segment_means(means, segments, series.value, series.count);
    for (uint32 s = 0; s < segments; s++)
        out[s] = narrow(means[s]);
    PG_RETURN_ARRAYTYPE_P(result);
}

PG_FUNCTION_INFO_V1(mdrift_sax);
Datum mdrift_sax(PG_FUNCTION_ARGS) {
    uint32 segments = bounded_argument(fcinfo, 1, "segments", 1, MAX_SEGMENTS);
    const Alphabet *alphabet = alphabet_argument(fcinfo);
    Series series = series_argument(fcinfo);
    char *word = palloc(segments);

    if (series.count == 0)
        PG_RETURN_NULL();
    sax_word(word, segments, alphabet, series.value, series.count);
    PG_RETURN_TEXT_P(cstring_to_text_with_len(word, (int)segments));
}

PG_FUNCTION_INFO_V1(mdrift_sax_distance);
Datum mdrift_sax_distance(PG_FUNCTION_ARGS) {
    PG_RETURN_FLOAT8(sax_distance(text_of(PG_GETARG_DATUM(0), TEXTOID),
                                  text_of(PG_GETARG_DATUM(1), TEXTOID), alphabet_argument(fcinfo)));
}
