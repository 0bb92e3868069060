-- Choosing rows to label, and reviewing labels and versions.

CREATE TYPE mdrift.choice AS (
    rank integer,
    id text,
    score real,
    reason text,
    twin_ids text[],
    predicted_malicious boolean,
    p_malicious real,
    predicted_family text,
    p_family real
);

CREATE FUNCTION mdrift.loop_choose(model mdrift.model, taken text, period text, k integer,
                                   audit integer, strategy text)
    RETURNS SETOF mdrift.choice AS 'MODULE_PATHNAME', 'mdrift_loop_choose'
    LANGUAGE c STABLE STRICT;
CREATE FUNCTION mdrift.loop_choose(name text, taken text, period text, k integer, audit integer,
                                   strategy text)
    RETURNS SETOF mdrift.choice AS 'MODULE_PATHNAME', 'mdrift_loop_choose'
    LANGUAGE c STABLE STRICT;

-- Takes a name or a model, and NULL for the other. `settled` is the condition for rows that need no
-- label; only those are read outside the period.
CREATE FUNCTION mdrift.loop_pick(name text, model mdrift.model, s mdrift.registry_settings,
                                 since timestamptz, until timestamptz, settled text, k integer,
                                 audit integer, strategy text)
    RETURNS SETOF mdrift.choice LANGUAGE plpgsql STABLE
    SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    taken text := format('SELECT features FROM (%s) r WHERE %s', mdrift.source_query(s), settled);
    period text := format('SELECT features, id::text, (%s) IS TRUE FROM (%s) r', settled,
                          mdrift.source_query(s, since, until));
BEGIN
    PERFORM mdrift.source_require(s, 'id');
    IF NOT coalesce(audit BETWEEN 0 AND k, false) THEN
        RAISE invalid_parameter_value
            USING MESSAGE = 'the number of labels must be 0 or more, and audit at most that';
    END IF;
    strategy := coalesce(strategy, 'auto');
    RETURN QUERY SELECT * FROM mdrift.loop_choose(name, taken, period, k, audit, strategy)
       UNION ALL SELECT * FROM mdrift.loop_choose(model, taken, period, k, audit, strategy);
END
$$;

CREATE FUNCTION mdrift.loop_record_audit(s mdrift.registry_settings, ids text[]) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF current_setting('transaction_read_only')::boolean
       OR NOT has_column_privilege(s.scores_table, 'audit', 'UPDATE') THEN
        RAISE WARNING 'the audit sample is not recorded: you cannot update % here', s.scores_table
            USING DETAIL = 'The monthly view will not count its labels.';
    ELSE
        EXECUTE format('UPDATE %s SET audit = true WHERE id = ANY (%L) AND NOT audit',
                       s.scores_table, ids);
    END IF;
END
$$;

CREATE FUNCTION mdrift.pick(name text, k integer, since timestamptz DEFAULT NULL,
                            until timestamptz DEFAULT NULL, strategy text DEFAULT 'auto',
                            audit integer DEFAULT 0,
                            exclude anycompatiblearray DEFAULT NULL::text[])
    RETURNS SETOF mdrift.choice LANGUAGE plpgsql ROWS 200
    SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    s mdrift.registry_settings := mdrift.registry_open(name, 'score');
    choices mdrift.choice[] := ARRAY(
        SELECT c FROM mdrift.loop_pick(
            name, NULL, s, since, until,
            concat('labelled', ' OR id::text = ANY (' || quote_literal(exclude::text[]) || ')'),
            k, audit, strategy) c);
BEGIN
    IF audit > 0 AND s.scores_table IS NOT NULL THEN
        PERFORM mdrift.loop_record_audit(
            s, ARRAY(SELECT c.id FROM unnest(choices) c WHERE c.reason = 'audit'));
    END IF;
    RETURN QUERY SELECT c.* FROM unnest(choices) c WHERE c.rank IS NOT NULL;
END
$$;

-- PostgreSQL cannot work out this result's type if another polymorphic argument has a default.
CREATE FUNCTION mdrift.pick(id_type anyelement, name text, k integer,
                            since timestamptz DEFAULT NULL, until timestamptz DEFAULT NULL,
                            strategy text DEFAULT 'auto', audit integer DEFAULT 0,
                            exclude text[] DEFAULT NULL)
    RETURNS TABLE (rank integer, id anyelement, score real, reason text, twin_ids anyarray,
                   predicted_malicious boolean, p_malicious real, predicted_family text,
                   p_family real)
    LANGUAGE plpgsql ROWS 200 SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    -- The modifier -1 keeps character and bit from meaning a length of one.
    RETURN QUERY EXECUTE format($sql$
        SELECT rank, id::%1$s, score, reason, twin_ids::%1$s[], predicted_malicious, p_malicious,
               predicted_family, p_family
        FROM mdrift.pick($1, $2, $3, $4, $5, $6, $7)
    $sql$, format_type(pg_typeof(id_type), -1))
    USING name, k, since, until, strategy, audit, exclude;
END
$$;

CREATE FUNCTION mdrift.vector_key(model mdrift.model, features anycompatible) RETURNS bigint
    AS 'MODULE_PATHNAME', 'mdrift_vector_key' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 50;
CREATE FUNCTION mdrift.vector_key(name text, features anycompatible) RETURNS bigint
    AS 'MODULE_PATHNAME', 'mdrift_vector_key' LANGUAGE c STABLE STRICT PARALLEL SAFE COST 50;

CREATE FUNCTION mdrift.conflicting_labels(name text, since timestamptz DEFAULT NULL,
                                          until timestamptz DEFAULT NULL)
    RETURNS TABLE (vector_key bigint, rows bigint, malicious_rows bigint, benign_rows bigint,
                   families text[], ids text[])
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
BEGIN
    RETURN QUERY EXECUTE format($sql$
        SELECT mdrift.vector_key($1, features), count(*), count(*) FILTER (WHERE malicious),
               count(*) FILTER (WHERE NOT malicious),
               coalesce(array_agg(DISTINCT family)
                            FILTER (WHERE family IS NOT NULL AND malicious IS NOT FALSE), '{}'),
               array_agg(id::text ORDER BY id)
        FROM (%s) r WHERE labelled
        GROUP BY 1
        HAVING mdrift.vector_key($1, features) IS NOT NULL
           AND (count(DISTINCT malicious) > 1
                OR count(DISTINCT family) FILTER (WHERE malicious IS NOT FALSE) > 1)
        ORDER BY 2 DESC, 1
    $sql$, mdrift.source_query(name, since, until)) USING name;
END
$$;

CREATE FUNCTION mdrift.compare_versions(name text, a integer, b integer,
                                        since timestamptz DEFAULT NULL,
                                        until timestamptz DEFAULT NULL)
    RETURNS TABLE (id text, malicious_a boolean, malicious_b boolean, p_malicious_a real,
                   p_malicious_b real, family_a text, family_b text, malicious boolean, family text)
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
BEGIN
    IF mdrift.get_model(name, a) IS NULL OR mdrift.get_model(name, b) IS NULL THEN
        RAISE null_value_not_allowed USING MESSAGE = 'give a name and two versions';
    END IF;
    RETURN QUERY EXECUTE format($sql$
        SELECT id::text, (a).predicted_malicious, (b).predicted_malicious, (a).p_malicious,
               (b).p_malicious, (a).predicted_family, (b).predicted_family, malicious, family
        FROM (SELECT id, malicious, family,
                     mdrift.predict(mdrift.get_model($1, $2), features) AS a,
                     mdrift.predict(mdrift.get_model($1, $3), features) AS b
              FROM (%s) r WHERE mdrift.vector_key(mdrift.get_model($1, $2), features) IS NOT NULL
              OFFSET 0) p
        WHERE coalesce((a).predicted_malicious <> (b).predicted_malicious,
                       (a).predicted_family IS DISTINCT FROM (b).predicted_family)
        ORDER BY abs((a).p_malicious - (b).p_malicious) DESC, p.id
    $sql$, mdrift.source_query(name, since, until)) USING name, a, b;
END
$$;

COMMENT ON TYPE mdrift.choice IS 'a row of mdrift.pick';
COMMENT ON FUNCTION mdrift.loop_choose(mdrift.model, text, text, integer, integer, text)
    IS 'internal: rank the rows of a query';
COMMENT ON FUNCTION mdrift.loop_choose(text, text, text, integer, integer, text)
    IS 'internal: rank the rows of a query, by name';
COMMENT ON FUNCTION mdrift.loop_pick IS 'internal: what pick and backtest share';
COMMENT ON FUNCTION mdrift.loop_record_audit IS 'internal: mark an audit sample in a scores table';
COMMENT ON FUNCTION mdrift.pick(text, integer, timestamptz, timestamptz, text, integer,
                                anycompatiblearray)
    IS 'the unlabelled rows most worth labelling';
COMMENT ON FUNCTION mdrift.pick(anyelement, text, integer, timestamptz, timestamptz, text, integer,
                                text[])
    IS 'the unlabelled rows most worth labelling, with ids of the first argument''s type';
COMMENT ON FUNCTION mdrift.vector_key(mdrift.model, anycompatible)
    IS 'a hash that identical vectors share; NULL if the model cannot read the features';
COMMENT ON FUNCTION mdrift.vector_key(text, anycompatible)
    IS 'a hash that identical vectors share; NULL if the model cannot read the features, by name';
COMMENT ON FUNCTION mdrift.conflicting_labels IS 'identical vectors whose labels disagree';
COMMENT ON FUNCTION mdrift.compare_versions
    IS 'the rows whose verdict differs between two versions';
