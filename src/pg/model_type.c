/* Models as SQL values: input, output, and changes that need no training. */
#include "postgres.h"

#include "core/conformal.h"
#include "pg/call.h"
#include "pg/options_json.h"

static void codec_of_model(Codec *codec, void *model) {
    model_codec(codec, model);
}

const StoredKind model_kind = {
    "model", {'M', 'D', 'R', 'M'}, MODEL_FORMAT, sizeof(Model), codec_of_model};

PG_FUNCTION_INFO_V1(mdrift_model_in);
Datum mdrift_model_in(PG_FUNCTION_ARGS) {
    return stored_in(&model_kind, PG_GETARG_CSTRING(0));
}

PG_FUNCTION_INFO_V1(mdrift_stored_out);
Datum mdrift_stored_out(PG_FUNCTION_ARGS) {
    return stored_out(PG_GETARG_DATUM(0));
}

PG_FUNCTION_INFO_V1(mdrift_model_recv);
Datum mdrift_model_recv(PG_FUNCTION_ARGS) {
    return stored_receive(&model_kind, (StringInfo)PG_GETARG_POINTER(0));
}

PG_FUNCTION_INFO_V1(mdrift_model_from_bytea);
Datum mdrift_model_from_bytea(PG_FUNCTION_ARGS) {
    return stored_admit(&model_kind, PG_GETARG_BYTEA_P(0));
}

PG_FUNCTION_INFO_V1(mdrift_configure);
Datum mdrift_configure(PG_FUNCTION_ARGS) {
    Options changes = options_from_json(PG_GETARG_JSONB_P(1));
    Model *model = stored_decode(&model_kind, call_model_value(fcinfo));

    options_adjust(&model->options, &changes);
    verdict_cut_require(model);
    PG_RETURN_POINTER(stored_encode(&model_kind, model));
}
