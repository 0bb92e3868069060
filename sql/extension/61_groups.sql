-- What marks a set of rows, and which drifting rows belong together.

CREATE TYPE mdrift.trait AS (
    feature text,
    feature_index integer,
    category text,
    missing boolean,
    mean real,
    training_mean real,
    strength real,
    unseen boolean
);

CREATE TYPE mdrift.candidate AS (
    candidate integer,
    size bigint,
    distinct_rows bigint,
    representative text,
    nearest_family text,
    drift real,
    ids text[],
    traits mdrift.trait[]
);

CREATE FUNCTION mdrift.traits_step(internal, mdrift.model, anycompatible) RETURNS internal
    AS 'MODULE_PATHNAME', 'mdrift_traits_step' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 300;
CREATE FUNCTION mdrift.traits_final(internal) RETURNS mdrift.trait[]
    AS 'MODULE_PATHNAME', 'mdrift_traits_final' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 1e4;
CREATE AGGREGATE mdrift.traits(model mdrift.model, features anycompatible) (
    SFUNC = mdrift.traits_step, STYPE = internal, SSPACE = 100000,
    FINALFUNC = mdrift.traits_final, PARALLEL = SAFE);

CREATE FUNCTION mdrift.group_drift_step(internal, mdrift.model, anycompatible, text)
    RETURNS internal
    AS 'MODULE_PATHNAME', 'mdrift_group_drift_step' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 2000;
CREATE FUNCTION mdrift.group_drift_final(internal) RETURNS mdrift.candidate[]
    AS 'MODULE_PATHNAME', 'mdrift_group_drift_final' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE
    COST 1e6;
CREATE AGGREGATE mdrift.group_drift(model mdrift.model, features anycompatible, id text) (
    SFUNC = mdrift.group_drift_step, STYPE = internal, SSPACE = 10000000,
    FINALFUNC = mdrift.group_drift_final, PARALLEL = SAFE);

COMMENT ON TYPE mdrift.trait IS 'a feature that sets some rows apart from the training rows';
COMMENT ON TYPE mdrift.candidate IS 'a group of drifting rows that may be a new family';
COMMENT ON FUNCTION mdrift.traits_step(internal, mdrift.model, anycompatible)
    IS 'aggregate transition function';
COMMENT ON FUNCTION mdrift.traits_final(internal) IS 'aggregate final function';
COMMENT ON AGGREGATE mdrift.traits(mdrift.model, anycompatible)
    IS 'the features that most set these rows apart from the training rows';
COMMENT ON FUNCTION mdrift.group_drift_step(internal, mdrift.model, anycompatible, text)
    IS 'aggregate transition function';
COMMENT ON FUNCTION mdrift.group_drift_final(internal) IS 'aggregate final function';
COMMENT ON AGGREGATE mdrift.group_drift(mdrift.model, anycompatible, text)
    IS 'the drifting rows in groups that may be new families, the largest first';
