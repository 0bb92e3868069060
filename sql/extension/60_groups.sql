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

CREATE FUNCTION mdrift.traits_final(internal) RETURNS mdrift.trait[]
    AS 'MODULE_PATHNAME', 'mdrift_traits_final' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 1e4;
CREATE FUNCTION mdrift.group_drift_final(internal) RETURNS mdrift.candidate[]
    AS 'MODULE_PATHNAME', 'mdrift_group_drift_final' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE
    COST 1e6;

-- The aggregates traits(model, features) and group_drift(model, features, id), also by name.
DO $$
DECLARE
    form record;
BEGIN
    FOR form IN
        SELECT a.name, a.cost, a.space, a.purpose || m.purpose AS purpose, m.volatility,
               concat_ws(', ', m.model, 'features anycompatible', a.id) AS arguments
        FROM (VALUES ('traits', NULL, 300, 100000,
                      'the features that most set these rows apart from the training rows'),
                     ('group_drift', 'id text', 2000, 10000000,
                      'the drifting rows in groups that may be new families, the largest first'))
                 AS a (name, id, cost, space, purpose),
             (VALUES ('model mdrift.model', 'IMMUTABLE', ''),
                     ('name text', 'STABLE', ', by name')) AS m (model, volatility, purpose)
    LOOP
        EXECUTE format($sql$
            CREATE FUNCTION mdrift.%1$s_step(internal, %2$s) RETURNS internal
                AS 'MODULE_PATHNAME', 'mdrift_%1$s_step' LANGUAGE c %3$s PARALLEL SAFE COST %4$s;
            CREATE AGGREGATE mdrift.%1$s(%2$s) (
                SFUNC = mdrift.%1$s_step, STYPE = internal, SSPACE = %5$s,
                FINALFUNC = mdrift.%1$s_final, PARALLEL = SAFE);
            COMMENT ON FUNCTION mdrift.%1$s_step(internal, %2$s) IS 'aggregate transition function';
            COMMENT ON AGGREGATE mdrift.%1$s(%2$s) IS %6$L;
        $sql$, form.name, form.arguments, form.volatility, form.cost, form.space, form.purpose);
    END LOOP;
END
$$;

CREATE FUNCTION mdrift.candidate_families(name text, since timestamptz DEFAULT NULL,
                                          until timestamptz DEFAULT NULL)
    RETURNS SETOF mdrift.candidate LANGUAGE plpgsql STABLE ROWS 20
    SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    s mdrift.registry_settings := mdrift.registry_open(name, 'read');
BEGIN
    PERFORM mdrift.source_require(s, 'id');
    RETURN QUERY EXECUTE format(
        'SELECT * FROM unnest((SELECT mdrift.group_drift($1, features, id::text) FROM (%s) r))',
        mdrift.source_query(s, since, until)) USING name;
END
$$;

COMMENT ON TYPE mdrift.trait IS 'a feature that sets some rows apart from the training rows';
COMMENT ON TYPE mdrift.candidate IS 'a group of drifting rows that may be a new family';
COMMENT ON FUNCTION mdrift.traits_final(internal) IS 'aggregate final function';
COMMENT ON FUNCTION mdrift.group_drift_final(internal) IS 'aggregate final function';
COMMENT ON FUNCTION mdrift.candidate_families
    IS 'the drifting rows of a period in groups that may be new families, the largest first';
