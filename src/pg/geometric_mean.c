/* The aggregate geometric_mean. Its state is a point, which PostgreSQL can pass between workers. */
#include "postgres.h"

#include "fmgr.h"
#include "utils/geo_decls.h"

#include "core/geometric_mean.h"

static GeometricMean state_argument(FunctionCallInfo fcinfo) {
    Point *state = PG_GETARG_POINT_P(0);

    return (GeometricMean){state->x, state->y};
}

PG_FUNCTION_INFO_V1(mdrift_geometric_mean_step);
Datum mdrift_geometric_mean_step(PG_FUNCTION_ARGS) {
    GeometricMean mean = state_argument(fcinfo);
    Point *next = AggCheckCallContext(fcinfo, NULL) ? PG_GETARG_POINT_P(0) : palloc(sizeof(Point));

    geometric_mean_add(&mean, PG_GETARG_FLOAT8(1), PG_NARGS() > 2 ? PG_GETARG_FLOAT8(2) : 1);
    *next = (Point){mean.logs, mean.weight};
    PG_RETURN_POINT_P(next);
}

PG_FUNCTION_INFO_V1(mdrift_geometric_mean_final);
Datum mdrift_geometric_mean_final(PG_FUNCTION_ARGS) {
    GeometricMean mean = state_argument(fcinfo);

    if (mean.weight == 0)
        PG_RETURN_NULL();
    PG_RETURN_FLOAT8(geometric_mean_of(&mean));
}
