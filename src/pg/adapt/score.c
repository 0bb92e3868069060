/* The SQL functions evasion and behaviours. */
#include "postgres.h"

#include "funcapi.h"

#include "core/adapt/behaviours.h"
#include "core/adapt/evasion.h"
#include "core/logits.h"
#include "pg/call.h"

PG_FUNCTION_INFO_V1(mdrift_evasion);
Datum mdrift_evasion(PG_FUNCTION_ARGS) {
    PG_RETURN_FLOAT4(scorer_evasion(call_scorer(fcinfo)));
}

/* Those least like the predicted family first, and last those that are unknown of it. */
PG_FUNCTION_INFO_V1(mdrift_behaviours);
Datum mdrift_behaviours(PG_FUNCTION_ARGS) {
    Scorer *scorer = call_scorer(fcinfo);
    const Behaviours *behaviours = scorer_behaviours(scorer);

    if (behaviours->count == 0)
        md_raise(FAULT_METHOD, "Train with the method dream and the option \"behaviours\".",
                 "the model knows no behaviours");

    uint32 class_index = scorer_predict(scorer).class_index;
    const char *answer = behaviours->answer + (size_t)class_index * behaviours->count;
    const float *logit = scorer_embedding(scorer);
    Ranked *order = MD_NEW(Ranked, behaviours->count);

    for (uint32 k = 0; k < behaviours->count; k++)
        order[k] = (Ranked){answer[k] == ANSWER_UNKNOWN,
                            rank_of_float(answer[k] == ANSWER_YES ? logit[k] : -logit[k]), k};
    sort_ranked(order, behaviours->count);
    InitMaterializedSRF(fcinfo, 0);
    for (uint32 i = 0; i < behaviours->count; i++) {
        uint32 k = order[i].index;
        Columns columns = {0};

        column_add_name(&columns, behaviours->name[k]);
        column_add_real(&columns, sigmoid(logit[k]));
        column_add(&columns, BoolGetDatum(answer[k] == ANSWER_YES), answer[k] != ANSWER_UNKNOWN);
        column_add_class(&columns, scorer->model, class_index);
        call_emit_row(fcinfo, &columns);
    }
    return (Datum)0;
}
