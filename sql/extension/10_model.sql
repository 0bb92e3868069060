-- The type of models.

CREATE TYPE mdrift.model;

CREATE FUNCTION mdrift.model_in(cstring) RETURNS mdrift.model
    AS 'MODULE_PATHNAME', 'mdrift_model_in' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION mdrift.model_out(mdrift.model) RETURNS cstring
    AS 'MODULE_PATHNAME', 'mdrift_stored_out' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION mdrift.model_recv(internal) RETURNS mdrift.model
    AS 'MODULE_PATHNAME', 'mdrift_model_recv' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION mdrift.model_send(mdrift.model) RETURNS bytea
    AS 'byteasend' LANGUAGE internal IMMUTABLE STRICT PARALLEL SAFE;

-- Uncompressed, so that the digest in the header can be read without the rest.
CREATE TYPE mdrift.model (
    INPUT = mdrift.model_in, OUTPUT = mdrift.model_out,
    RECEIVE = mdrift.model_recv, SEND = mdrift.model_send,
    STORAGE = external
);

CREATE FUNCTION mdrift.model_from_bytea(bytea) RETURNS mdrift.model
    AS 'MODULE_PATHNAME', 'mdrift_model_from_bytea' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE CAST (bytea AS mdrift.model) WITH FUNCTION mdrift.model_from_bytea(bytea) AS ASSIGNMENT;
CREATE CAST (mdrift.model AS bytea) WITHOUT FUNCTION AS ASSIGNMENT;

CREATE FUNCTION mdrift.describe(model mdrift.model) RETURNS jsonb
    AS 'MODULE_PATHNAME', 'mdrift_describe' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 10000;
CREATE FUNCTION mdrift.configure(model mdrift.model, options jsonb) RETURNS mdrift.model
    AS 'MODULE_PATHNAME', 'mdrift_configure' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 100000;

COMMENT ON TYPE mdrift.model IS 'a trained model, with all that scoring needs';
COMMENT ON FUNCTION mdrift.model_in(cstring) IS 'I/O';
COMMENT ON FUNCTION mdrift.model_out(mdrift.model) IS 'I/O';
COMMENT ON FUNCTION mdrift.model_recv(internal) IS 'I/O';
COMMENT ON FUNCTION mdrift.model_send(mdrift.model) IS 'I/O';
COMMENT ON FUNCTION mdrift.model_from_bytea(bytea) IS 'check the bytes of an exported model';
COMMENT ON CAST (bytea AS mdrift.model) IS 'import a model';
COMMENT ON CAST (mdrift.model AS bytea) IS 'export a model';
COMMENT ON FUNCTION mdrift.describe(mdrift.model)
    IS 'method, options, sizes, classes, loss curve and calibration';
COMMENT ON FUNCTION mdrift.configure(mdrift.model, jsonb)
    IS 'the model with another drift_alpha, threshold or target_fpr';
