/* The SQL functions that score one row. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "funcapi.h"

#include "core/logits.h"
#include "pg/call.h"
#include "pg/recall.h"

PG_FUNCTION_INFO_V1(mdrift_predict);
Datum mdrift_predict(PG_FUNCTION_ARGS) {
    Columns columns = {0};

    columns_add_prediction(&columns, call_scorer(fcinfo));
    return call_return_row(fcinfo, &columns);
}

PG_FUNCTION_INFO_V1(mdrift_score);
Datum mdrift_score(PG_FUNCTION_ARGS) {
    Columns columns = {0};

    columns_add_scores(&columns, call_scorer(fcinfo));
    return call_return_row(fcinfo, &columns);
}

PG_FUNCTION_INFO_V1(mdrift_drift);
Datum mdrift_drift(PG_FUNCTION_ARGS) {
    PG_RETURN_FLOAT4(recall_drift(call_scorer(fcinfo)).value);
}

PG_FUNCTION_INFO_V1(mdrift_pseudo_loss);
Datum mdrift_pseudo_loss(PG_FUNCTION_ARGS) {
    PG_RETURN_FLOAT4(recall_pseudo_loss(call_scorer(fcinfo)));
}

PG_FUNCTION_INFO_V1(mdrift_embed);
Datum mdrift_embed(PG_FUNCTION_ARGS) {
    Scorer *scorer = call_scorer(fcinfo);
    uint32 width = embedding_width(scorer->model);

    if (width == 0)
        md_raise(FAULT_METHOD, "Train with the method auto, hcc or cade.",
                 "a model of trees alone has no embedding");

    const float *embedding = scorer_embedding(scorer);
    Datum *elements = MD_NEW(Datum, width);

    for (uint32 k = 0; k < width; k++)
        elements[k] = Float4GetDatum(embedding[k]);
    PG_RETURN_ARRAYTYPE_P(
        construct_array(elements, (int)width, FLOAT4OID, sizeof(float4), true, TYPALIGN_INT));
}

/* Likeliest first. */
PG_FUNCTION_INFO_V1(mdrift_families);
Datum mdrift_families(PG_FUNCTION_ARGS) {
    Scorer *scorer = call_scorer(fcinfo);
    const Model *model = scorer->model;
    const Centroids *centroids = &model->centroids;
    uint32 classes = class_count(&model->classes);
    float *distance = MD_NEW(float, classes);
    Ranked *order = MD_NEW(Ranked, classes);

    scorer_class_distances(distance, scorer);
    for (uint32 c = 0; c < classes; c++)
        order[c] = (Ranked){rank_of_float(-scorer_class_probability(scorer, c)),
                            rank_of_float(distance[c]), c};
    sort_ranked(order, classes);
    InitMaterializedSRF(fcinfo, 0);
    for (uint32 i = 0; i < classes; i++) {
        uint32 c = order[i].index;
        Columns columns = {0};

        column_add_class(&columns, model, c);
        column_add_real(&columns, scorer_class_probability(scorer, c));
        column_add_real(&columns, distance[c]);
        column_add_real(&columns, centroids->centre ? fabsf(distance[c] - centroids->median[c]) /
                                                          centroids->spread[c]
                                                    : NAN);
        call_emit_row(fcinfo, &columns);
    }
    return (Datum)0;
}
