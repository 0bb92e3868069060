-- Summaries of populations, and their comparison.

CREATE TYPE mdrift.profile;

CREATE FUNCTION mdrift.profile_in(cstring) RETURNS mdrift.profile
    AS 'MODULE_PATHNAME', 'mdrift_profile_in' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION mdrift.profile_out(mdrift.profile) RETURNS cstring
    AS 'MODULE_PATHNAME', 'mdrift_stored_out' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION mdrift.profile_recv(internal) RETURNS mdrift.profile
    AS 'MODULE_PATHNAME', 'mdrift_profile_recv' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION mdrift.profile_send(mdrift.profile) RETURNS bytea
    AS 'byteasend' LANGUAGE internal IMMUTABLE STRICT PARALLEL SAFE;

CREATE TYPE mdrift.profile (
    INPUT = mdrift.profile_in, OUTPUT = mdrift.profile_out,
    RECEIVE = mdrift.profile_recv, SEND = mdrift.profile_send,
    STORAGE = extended
);

CREATE FUNCTION mdrift.profile_from_bytea(bytea) RETURNS mdrift.profile
    AS 'MODULE_PATHNAME', 'mdrift_profile_from_bytea' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE CAST (bytea AS mdrift.profile) WITH FUNCTION mdrift.profile_from_bytea(bytea) AS ASSIGNMENT;
CREATE CAST (mdrift.profile AS bytea) WITHOUT FUNCTION AS ASSIGNMENT;

CREATE FUNCTION mdrift.profile_step(mdrift.profile, features anycompatible) RETURNS mdrift.profile
    AS 'MODULE_PATHNAME', 'mdrift_profile_step' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 50;
CREATE FUNCTION mdrift.profile_combine(mdrift.profile, mdrift.profile) RETURNS mdrift.profile
    AS 'MODULE_PATHNAME', 'mdrift_profile_combine' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 5000;
CREATE FUNCTION mdrift.profile_final(mdrift.profile) RETURNS mdrift.profile
    AS 'MODULE_PATHNAME', 'mdrift_profile_final' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE
    COST 10000;

CREATE AGGREGATE mdrift.profile(features anycompatible) (
    SFUNC = mdrift.profile_step, STYPE = mdrift.profile, SSPACE = 100000,
    COMBINEFUNC = mdrift.profile_combine, FINALFUNC = mdrift.profile_final, PARALLEL = SAFE
);
CREATE AGGREGATE mdrift.merge(profile mdrift.profile) (
    SFUNC = mdrift.profile_combine, STYPE = mdrift.profile, SSPACE = 100000,
    COMBINEFUNC = mdrift.profile_combine, FINALFUNC = mdrift.profile_final, PARALLEL = SAFE
);

CREATE TYPE mdrift.difference AS (
    feature text,
    feature_index integer,
    category text,
    kind text,
    status text,
    reference_rate real,
    current_rate real,
    reference_nulls real,
    current_nulls real,
    reference_p10 real,
    reference_median real,
    reference_p90 real,
    current_p10 real,
    current_median real,
    current_p90 real,
    psi real,
    js_distance real,
    test text,
    statistic double precision,
    statistic_error real,
    p_value double precision,
    corrected_p double precision,
    drifted boolean
);

CREATE FUNCTION mdrift.compare(
    reference mdrift.profile, current mdrift.profile, alpha double precision DEFAULT 0.05,
    min_distance double precision DEFAULT 0.1, feature_names text[] DEFAULT NULL
) RETURNS SETOF mdrift.difference
    AS 'MODULE_PATHNAME', 'mdrift_compare' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 100000 ROWS 1000;

CREATE FUNCTION mdrift.describe(profile mdrift.profile) RETURNS jsonb
    AS 'MODULE_PATHNAME', 'mdrift_describe_profile' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE
    COST 5000;

COMMENT ON TYPE mdrift.profile IS 'a summary of a population, feature by feature';
COMMENT ON TYPE mdrift.difference IS 'a row of mdrift.compare';
COMMENT ON FUNCTION mdrift.profile_in(cstring) IS 'I/O';
COMMENT ON FUNCTION mdrift.profile_out(mdrift.profile) IS 'I/O';
COMMENT ON FUNCTION mdrift.profile_recv(internal) IS 'I/O';
COMMENT ON FUNCTION mdrift.profile_send(mdrift.profile) IS 'I/O';
COMMENT ON FUNCTION mdrift.profile_from_bytea(bytea) IS 'check the bytes of an exported profile';
COMMENT ON CAST (bytea AS mdrift.profile) IS 'import a profile';
COMMENT ON CAST (mdrift.profile AS bytea) IS 'export a profile';
COMMENT ON FUNCTION mdrift.profile_step(mdrift.profile, anycompatible)
    IS 'aggregate transition function';
COMMENT ON FUNCTION mdrift.profile_combine(mdrift.profile, mdrift.profile)
    IS 'aggregate combine function';
COMMENT ON FUNCTION mdrift.profile_final(mdrift.profile) IS 'aggregate final function';
COMMENT ON AGGREGATE mdrift.profile(anycompatible) IS 'summarise rows of features';
COMMENT ON AGGREGATE mdrift.merge(mdrift.profile) IS 'the profile of all the rows of several';
COMMENT ON FUNCTION
    mdrift.compare(mdrift.profile, mdrift.profile, double precision, double precision, text[])
    IS 'how each feature differs between two profiles, the largest difference first';
COMMENT ON FUNCTION mdrift.describe(mdrift.profile) IS 'rows, features and precision of a profile';
