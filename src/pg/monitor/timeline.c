/* The aggregate behind the timeline: one call a row, and no sort for the distinct vectors. */
#include "postgres.h"

#include <math.h>

#include "fmgr.h"

#include "core/monitor/period.h"
#include "pg/call.h"

enum { AT_VECTOR = 1, AT_VERSION, AT_ALPHA, AT_IS_DRIFT, AT_CREDIBILITY, AT_MALICIOUS };

/* A period as it travels between parallel workers. */
typedef struct Packed {
    int32 length_word;
    uint32 vector_count;
    PeriodCounts counts;
    uint64_t vectors[FLEXIBLE_ARRAY_MEMBER];
} Packed;

/* Also enters the aggregate's memory context. */
static Period *period_enter(FunctionCallInfo fcinfo, MemoryContext *previous) {
    MemoryContext context;

    if (!AggCheckCallContext(fcinfo, &context))
        elog(ERROR, "an aggregate's step was called outside an aggregate");
    *previous = MemoryContextSwitchTo(context);
    return PG_ARGISNULL(0) ? palloc0(sizeof(Period)) : (Period *)PG_GETARG_POINTER(0);
}

static uint32 marks_of(FunctionCallInfo fcinfo) {
    uint32 marks = 1U << MARK_SCORED;

    if (!PG_ARGISNULL(AT_IS_DRIFT))
        marks |= 1U << MARK_TESTED | PG_GETARG_BOOL(AT_IS_DRIFT) << MARK_DRIFTING;
    if (!PG_ARGISNULL(AT_CREDIBILITY))
        marks |= 1U << MARK_CREDITED |
                 (PG_GETARG_FLOAT4(AT_CREDIBILITY) <= (float4)PG_GETARG_FLOAT8(AT_ALPHA))
                     << MARK_REJECTED;
    if (!PG_ARGISNULL(AT_MALICIOUS))
        marks |= 1U << MARK_JUDGED | PG_GETARG_BOOL(AT_MALICIOUS) << MARK_MALICIOUS;
    return marks;
}

PG_FUNCTION_INFO_V1(mdrift_monitor_tally_step);
Datum mdrift_monitor_tally_step(PG_FUNCTION_ARGS) {
    MemoryContext previous;
    Period *period = period_enter(fcinfo, &previous);

    if (PG_ARGISNULL(AT_VECTOR) || PG_ARGISNULL(AT_VERSION) || PG_ARGISNULL(AT_ALPHA))
        period->counts.rows++;
    else
        period_add_scored(period, PG_GETARG_INT64(AT_VECTOR), marks_of(fcinfo),
                          PG_GETARG_INT32(AT_VERSION), PG_GETARG_FLOAT8(AT_ALPHA));
    MemoryContextSwitchTo(previous);
    PG_RETURN_POINTER(period);
}

PG_FUNCTION_INFO_V1(mdrift_monitor_tally_pack);
Datum mdrift_monitor_tally_pack(PG_FUNCTION_ARGS) {
    const Period *period = (const Period *)PG_GETARG_POINTER(0);
    size_t size = sizeof(Packed) + period->vectors.count * sizeof(uint64_t);
    Packed *packed = palloc0(size);

    SET_VARSIZE(packed, size);
    packed->vector_count = (uint32)period->vectors.count;
    packed->counts = period->counts;
    period_list_vectors(packed->vectors, period);
    PG_RETURN_POINTER(packed);
}

/* It stays packed, which is how combine takes it. The copy aligns it. */
PG_FUNCTION_INFO_V1(mdrift_monitor_tally_unpack);
Datum mdrift_monitor_tally_unpack(PG_FUNCTION_ARGS) {
    PG_RETURN_POINTER(PG_GETARG_BYTEA_P_COPY(0));
}

PG_FUNCTION_INFO_V1(mdrift_monitor_tally_combine);
Datum mdrift_monitor_tally_combine(PG_FUNCTION_ARGS) {
    MemoryContext previous;
    Period *period = period_enter(fcinfo, &previous);

    if (!PG_ARGISNULL(1)) {
        const Packed *other = (const Packed *)PG_GETARG_POINTER(1);

        period_merge(period, &other->counts, other->vectors, other->vector_count);
    }
    MemoryContextSwitchTo(previous);
    PG_RETURN_POINTER(period);
}

static void column_add_count(Columns *columns, uint64 count) {
    column_add(columns, UInt64GetDatum(count), true);
}

static void column_add_share(Columns *columns, uint64 part, uint64 whole) {
    column_add_double(columns, whole > 0 ? (double)part / (double)whole : NAN);
}

PG_FUNCTION_INFO_V1(mdrift_monitor_tally_final);
Datum mdrift_monitor_tally_final(PG_FUNCTION_ARGS) {
    const Period *period = (const Period *)PG_GETARG_POINTER(0);
    const PeriodCounts *counts = &period->counts;
    uint64 scored = counts->marked[MARK_SCORED];
    Columns columns = {0};

    column_add_count(&columns, counts->rows);
    column_add_count(&columns, counts->rows - scored);
    column_add_count(&columns, Min((uint64)period->vectors.count << counts->level, scored));
    column_add_count(&columns, counts->marked[MARK_DRIFTING]);
    column_add_share(&columns, counts->marked[MARK_DRIFTING], counts->marked[MARK_TESTED]);
    column_add_share(&columns, counts->marked[MARK_REJECTED], counts->marked[MARK_CREDITED]);
    column_add_share(&columns, counts->marked[MARK_MALICIOUS], counts->marked[MARK_JUDGED]);
    column_add_count(&columns, period_vectors(period, MARK_TESTED));
    column_add_count(&columns, period_vectors(period, MARK_DRIFTING));

    /* Rounding hides the order in which the rows were summed. */
    column_add_double(&columns, round(counts->alpha_sum / (double)scored * 1e8) / 1e8);
    column_add(&columns, Int32GetDatum(counts->first_version), scored > 0);
    column_add(&columns, Int32GetDatum(counts->last_version), scored > 0);
    return call_return_row(fcinfo, &columns);
}

PG_FUNCTION_INFO_V1(mdrift_monitor_excess_p);
Datum mdrift_monitor_excess_p(PG_FUNCTION_ARGS) {
    int32 drifting = PG_GETARG_INT32(0);
    int32 tested = PG_GETARG_INT32(1);
    double alpha = PG_GETARG_FLOAT8(2);
    int32 calibration_rows = PG_GETARG_INT32(3);

    if (tested < 1 || drifting < 0 || drifting > tested || calibration_rows < 1 || isnan(alpha))
        PG_RETURN_NULL();
    PG_RETURN_FLOAT8(excess_drift_p_value(drifting, tested, alpha, calibration_rows));
}
