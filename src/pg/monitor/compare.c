/* The SQL functions that compare and describe profiles. */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "funcapi.h"
#include "utils/builtins.h"

#include "core/monitor/compare.h"
#include "pg/call.h"
#include "pg/host.h"
#include "pg/json_writer.h"
#include "pg/monitor/profile_type.h"

typedef struct Names {
    int count;
    Datum *values;
    bool *nulls;
} Names;

static double share_argument(FunctionCallInfo fcinfo, int position, const char *name) {
    double value = PG_ARGISNULL(position) ? NAN : PG_GETARG_FLOAT8(position);

    if (!(value >= 0 && value <= 1))
        md_raise(FAULT_OPTION, "Leave it out to get the default.", "%s must be between 0 and 1",
                 name);
    return value;
}

static Names names_argument(FunctionCallInfo fcinfo, int position, const Profile *profile) {
    Names names = {0};

    if (PG_ARGISNULL(position) || profile->named)
        return names;
    deconstruct_array(flat_array(PG_GETARG_DATUM(position)), TEXTOID, -1, false, TYPALIGN_INT,
                      &names.values, &names.nulls, &names.count);
    if ((uint32)names.count != profile->width)
        md_raise(FAULT_OPTION, "Give one name for each position.",
                 "expected %u feature names, not %d", profile->width, names.count);
    return names;
}

static void columns_add_feature(Columns *columns, const Difference *difference,
                                const Names *names) {
    uint32 position = difference->position;

    if (difference->name)
        column_add_name(columns, difference->name);
    else if (names->count > 0 && !names->nulls[position])
        column_add(columns, names->values[position], true);
    else
        column_add_name(columns, psprintf("%u", position + 1));
    column_add(columns, UInt32GetDatum(position + 1), !difference->name);
    column_add_name(columns, difference->category);
    column_add_name(columns, difference->kind);
    column_add_name(columns, difference->status);
}

static void columns_add_figures(Columns *columns, const Difference *difference) {
    for (int side = 0; side < SIDES; side++)
        column_add_real(columns, difference->rate[side]);
    for (int side = 0; side < SIDES; side++)
        column_add_real(columns, difference->nulls[side]);
    for (int side = 0; side < SIDES; side++)
        for (int q = 0; q < QUANTILES; q++)
            column_add_real(columns, difference->quantile[side][q]);
    column_add_real(columns, difference->psi);
    column_add_real(columns, difference->distance);
    column_add_name(columns, difference->test.name);
    column_add_double(columns, difference->test.statistic);
    column_add_real(columns, difference->statistic_error);
    column_add_double(columns, difference->test.p);
    column_add_double(columns, difference->corrected_p);
}

PG_FUNCTION_INFO_V1(mdrift_compare);
Datum mdrift_compare(PG_FUNCTION_ARGS) {
    double alpha = share_argument(fcinfo, 2, "alpha");
    double min_distance = share_argument(fcinfo, 3, "min_distance");

    InitMaterializedSRF(fcinfo, 0);
    if (PG_ARGISNULL(0) || PG_ARGISNULL(1))
        return (Datum)0;

    const Profile *reference = stored_decode(&profile_kind, PG_GETARG_DATUM(0));
    const Profile *current = stored_decode(&profile_kind, PG_GETARG_DATUM(1));
    Names names = names_argument(fcinfo, 4, reference);
    Comparison comparison = compare_profiles(reference, current);

    for (uint32 i = 0; i < comparison.count; i++) {
        const Difference *difference = &comparison.differences[i];
        Columns columns = {0};

        md_check_interrupts();
        columns_add_feature(&columns, difference, &names);
        columns_add_figures(&columns, difference);
        column_add(
            &columns,
            BoolGetDatum(difference->corrected_p <= alpha && difference->distance >= min_distance),
            true);
        call_emit_row(fcinfo, &columns);
    }
    return (Datum)0;
}

PG_FUNCTION_INFO_V1(mdrift_describe_profile);
Datum mdrift_describe_profile(PG_FUNCTION_ARGS) {
    const Profile *profile = stored_decode(&profile_kind, PG_GETARG_DATUM(0));
    JsonWriter writer = {0};
    uint32 categories = 0;
    uint32 shift = 0;

    for (uint32 i = 0; i < profile->count; i++) {
        categories += key_kind(profile->key[i]) == KEY_CATEGORY;
        shift = Max(shift, profile->shift[i]);
    }
    json_open(&writer, NULL, '{');
    json_number(&writer, "rows", (double)profile->rows);
    json_bool(&writer, "named", profile->named);
    json_number(&writer, "features", profile->named ? profile->count - categories : profile->width);
    json_number(&writer, "categories", categories);
    json_number(&writer, "quantile_error", shift > 0 ? ldexp(1, (int)shift - MAX_SHIFT) : 0);
    json_close(&writer, '}');
    return json_finish(&writer);
}

/* Picks out the training rows, which labels that came later are not among. Rarely true of others.
 */
PG_FUNCTION_INFO_V1(mdrift_monitor_was_given);
Datum mdrift_monitor_was_given(PG_FUNCTION_ARGS) {
    call_require_read(fcinfo);

    const Model *model = call_model(fcinfo)->model;
    RawRow *row = unconstify(RawRow *, call_features(fcinfo, model));

    raw_row_normalise(row);
    PG_RETURN_BOOL(history_has(&model->history, raw_row_fingerprint(row)));
}
