-- A watched model period by period, in plain columns for BI tools.

CREATE TYPE mdrift.monitor_counts AS (
    rows bigint,
    unscored_rows bigint,
    distinct_rows bigint,
    drifting_rows bigint,
    drift_share double precision,
    rejection_share double precision,
    malicious_share double precision,
    tested_vectors bigint,
    drifting_vectors bigint,
    alpha double precision,
    first_version integer,
    last_version integer
);

CREATE FUNCTION mdrift.monitor_tally_step(internal, bigint, integer, double precision, boolean,
                                          real, boolean) RETURNS internal
    AS 'MODULE_PATHNAME', 'mdrift_monitor_tally_step' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 3;
CREATE FUNCTION mdrift.monitor_tally_combine(internal, internal) RETURNS internal
    AS 'MODULE_PATHNAME', 'mdrift_monitor_tally_combine' LANGUAGE c IMMUTABLE PARALLEL SAFE;
CREATE FUNCTION mdrift.monitor_tally_pack(internal) RETURNS bytea
    AS 'MODULE_PATHNAME', 'mdrift_monitor_tally_pack' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION mdrift.monitor_tally_unpack(bytea, internal) RETURNS internal
    AS 'MODULE_PATHNAME', 'mdrift_monitor_tally_unpack' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION mdrift.monitor_tally_final(internal) RETURNS mdrift.monitor_counts
    AS 'MODULE_PATHNAME', 'mdrift_monitor_tally_final' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE AGGREGATE mdrift.monitor_tally(vector_key bigint, version integer, alpha double precision,
                                      is_drift boolean, credibility real, malicious boolean) (
    SFUNC = mdrift.monitor_tally_step, STYPE = internal, SSPACE = 128,
    COMBINEFUNC = mdrift.monitor_tally_combine, SERIALFUNC = mdrift.monitor_tally_pack,
    DESERIALFUNC = mdrift.monitor_tally_unpack, FINALFUNC = mdrift.monitor_tally_final,
    PARALLEL = SAFE);

CREATE FUNCTION mdrift.monitor_excess_p(drifting integer, tested integer, alpha double precision,
                                        calibration_rows integer) RETURNS double precision
    AS 'MODULE_PATHNAME', 'mdrift_monitor_excess_p' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;

-- The source's rows with their scores and their time, which is when they were first scored if the
-- source has none. Without `features` it reads only the id and the time, and needs no other right.
CREATE FUNCTION mdrift.monitor_query(name text, since timestamptz, until timestamptz,
                                     features boolean)
    RETURNS text LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    s mdrift.registry_settings := mdrift.registry_open(name, 'score');
BEGIN
    IF s.scores_table IS NULL THEN
        RAISE object_not_in_prerequisite_state
            USING MESSAGE = format('model "%s" has no scores table', name),
                  HINT = 'mdrift.watch creates one.';
    ELSIF NOT features THEN
        s.features_column := s.id_column;
        s.columns := NULL;
        s.malicious_column := NULL;
        s.family_column := NULL;
    END IF;
    IF s.seen_at_column IS NOT NULL THEN
        RETURN format(
            'SELECT r.seen_at%s AS moment, r.features, r.labelled, c.* '
            'FROM (%s) r LEFT JOIN %s c ON c.id = r.id',
            CASE mdrift.source_type(s.source, s.seen_at_column) WHEN 'date'::regtype
                THEN '::timestamp' END,
            mdrift.source_query(s, since, until), s.scores_table);
    END IF;
    RETURN format(
        'SELECT moment, r.features, r.labelled, c.* FROM (%s) r JOIN %s c ON c.id = r.id, '
        'LATERAL (SELECT coalesce(c.first_scored_at, c.scored_at) AS moment) m '
        'WHERE moment >= %L::timestamptz AND moment <= %L::timestamptz',
        mdrift.source_query(s), s.scores_table, to_json(coalesce(since, '-infinity')) #>> '{}',
        to_json(coalesce(until - interval '1 microsecond', 'infinity')) #>> '{}');
END
$$;

CREATE TYPE mdrift.monitor_group AS (
    period_start timestamptz,
    family text,
    counts mdrift.monitor_counts
);

CREATE FUNCTION mdrift.monitor_periods(name text, period text, since timestamptz,
                                       until timestamptz, by_family boolean)
    RETURNS SETOF mdrift.monitor_group
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
BEGIN
    PERFORM mdrift.monitor_period(period);
    RETURN QUERY EXECUTE format($sql$
        SELECT date_trunc(%1$L, moment)::timestamptz, %2$s,
               mdrift.monitor_tally(vector_key, model_version, drift_alpha, is_drift, credibility,
                                    predicted_malicious)
        FROM (%3$s) r GROUP BY date_trunc(%1$L, moment), 2
    $sql$, period, CASE WHEN by_family THEN 'nearest_family' ELSE 'NULL::text' END,
           mdrift.monitor_query(name, since, until, false));
END
$$;

CREATE FUNCTION mdrift.timeline(name text, period text DEFAULT 'month',
                                since timestamptz DEFAULT NULL, until timestamptz DEFAULT NULL,
                                alpha double precision DEFAULT 0.01,
                                min_ratio double precision DEFAULT 1.25)
    RETURNS TABLE (period_start timestamptz, rows bigint, unscored_rows bigint,
                   distinct_rows bigint, model_version integer, drift_share double precision,
                   distinct_drift_share double precision, expected_drift_share double precision,
                   rejection_share double precision, malicious_share double precision,
                   alert_p double precision, alert boolean)
    LANGUAGE plpgsql STABLE ROWS 100 SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF (alpha BETWEEN 0 AND 1 AND min_ratio >= 0) IS NOT TRUE THEN
        RAISE invalid_parameter_value
            USING MESSAGE = 'alpha must be between 0 and 1, and min_ratio at least 0';
    END IF;

    -- For a version that was pruned, the oldest one left stands in.
    RETURN QUERY
    WITH versions AS MATERIALIZED (
        SELECT (v.entry).version, ((v.entry).description #> '{calibration,rows}')::integer AS size
        FROM mdrift.registry_rows(NULL::mdrift.registry_version, name, 'score') v)
    SELECT p.period_start, c.rows, c.unscored_rows, c.distinct_rows, c.last_version, c.drift_share,
           t.share, c.alpha, c.rejection_share, c.malicious_share, t.p,
           t.p <= timeline.alpha AND t.share >= min_ratio * c.alpha
    FROM mdrift.monitor_periods(name, period, since, until, false) p,
         LATERAL (SELECT (p.counts).*) c,
         LATERAL (SELECT c.drifting_vectors / nullif(c.tested_vectors, 0)::float8,
                         mdrift.monitor_excess_p(
                             c.drifting_vectors::integer, c.tested_vectors::integer, c.alpha,
                             coalesce((SELECT min(nullif(size, 0)) FROM versions
                                       WHERE version BETWEEN c.first_version AND c.last_version),
                                      (SELECT size FROM versions ORDER BY version LIMIT 1)))
                  OFFSET 0) t (share, p)
    ORDER BY 1;
END
$$;

CREATE FUNCTION mdrift.drift_by_family(name text, period text DEFAULT 'month',
                                       since timestamptz DEFAULT NULL,
                                       until timestamptz DEFAULT NULL)
    RETURNS TABLE (period_start timestamptz, family text, rows bigint, distinct_rows bigint,
                   drifting_rows bigint, drift_share double precision,
                   rejection_share double precision)
    LANGUAGE sql STABLE ROWS 1000 SET search_path = pg_catalog, pg_temp AS $$
    SELECT period_start, family, c.rows - c.unscored_rows, c.distinct_rows, c.drifting_rows,
           c.drift_share, c.rejection_share
    FROM mdrift.monitor_periods($1, $2, $3, $4, true) p, LATERAL (SELECT (p.counts).*) c
    WHERE c.rows > c.unscored_rows
    ORDER BY 1, 5 DESC, 2
$$;

CREATE FUNCTION mdrift.monitor_was_given(name text, features anycompatible) RETURNS boolean
    AS 'MODULE_PATHNAME', 'mdrift_monitor_was_given' LANGUAGE c STABLE STRICT PARALLEL SAFE COST 50;

-- Rows that could not be scored are left out of profiles, which would refuse them too.
CREATE FUNCTION mdrift.monitor_reference(name text, since timestamptz, until timestamptz)
    RETURNS mdrift.profile LANGUAGE plpgsql STABLE
    SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    of_training boolean := coalesce(since, until) IS NULL;
    reference mdrift.profile;
BEGIN
    IF of_training AND (mdrift.registry_open(name, 'score')).seen_at_column IS NOT NULL THEN
        SELECT (v.entry).since, (v.entry).until INTO since, until
        FROM mdrift.registry_rows(NULL::mdrift.registry_version, name, 'score') v
        WHERE (v.entry).version = mdrift.registry_deployed(v.name);
    END IF;
    EXECUTE format('SELECT mdrift.profile(features) %s FROM (%s) r WHERE error IS NULL',
                   CASE WHEN of_training
                        THEN 'FILTER (WHERE labelled AND mdrift.monitor_was_given($1, features))' END,
                   mdrift.monitor_query(name, since, until, true)) INTO reference USING name;
    RETURN reference;
END
$$;

CREATE FUNCTION mdrift.monitor_feature_names(name text) RETURNS text[]
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT array_agg(feature ORDER BY position)
    FROM jsonb_array_elements_text(mdrift.describe($1) #> '{options,feature_names}')
         WITH ORDINALITY n (feature, position)
$$;

CREATE FUNCTION mdrift.moved_features(name text, period text DEFAULT 'month',
                                      since timestamptz DEFAULT NULL,
                                      until timestamptz DEFAULT NULL, top integer DEFAULT 10,
                                      reference_since timestamptz DEFAULT NULL,
                                      reference_until timestamptz DEFAULT NULL)
    RETURNS TABLE (period_start timestamptz, rank bigint, feature text, category text, kind text,
                   status text, reference_rate real, current_rate real, reference_median real,
                   current_median real, psi real, js_distance real, corrected_p double precision,
                   drifted boolean)
    LANGUAGE plpgsql STABLE ROWS 1000 SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    reference mdrift.profile;
BEGIN
    PERFORM mdrift.monitor_period(period);
    reference := mdrift.monitor_reference(name, reference_since, reference_until);
    IF reference IS NULL THEN
        RAISE data_exception USING MESSAGE = 'there are no reference rows to compare with',
            HINT = 'Choose a period that has rows with reference_since and reference_until.';
    END IF;
    RETURN QUERY EXECUTE format($sql$
        SELECT start::timestamptz, ordinality, feature, category, kind, status, reference_rate,
               current_rate, reference_median, current_median, psi, js_distance, corrected_p, drifted
        FROM (SELECT date_trunc(%L, moment), mdrift.profile(features) FROM (%s) r
              WHERE error IS NULL GROUP BY 1) p (start, profile),
             LATERAL (SELECT * FROM mdrift.compare($1, profile, feature_names => $2)
                      WITH ORDINALITY LIMIT $3) c
        ORDER BY 1, 2
    $sql$, period, mdrift.monitor_query(name, since, until, true))
    USING reference, mdrift.monitor_feature_names(name), top;
END
$$;

COMMENT ON TYPE mdrift.monitor_counts IS 'internal: the result of mdrift.monitor_tally';
COMMENT ON TYPE mdrift.monitor_group IS 'internal: a row of mdrift.monitor_periods';
COMMENT ON FUNCTION mdrift.monitor_tally_step IS 'aggregate transition function';
COMMENT ON FUNCTION mdrift.monitor_tally_combine IS 'aggregate combine function';
COMMENT ON FUNCTION mdrift.monitor_tally_pack IS 'aggregate serial function';
COMMENT ON FUNCTION mdrift.monitor_tally_unpack IS 'aggregate deserial function';
COMMENT ON FUNCTION mdrift.monitor_tally_final IS 'aggregate final function';
COMMENT ON AGGREGATE mdrift.monitor_tally(bigint, integer, double precision, boolean, real, boolean)
    IS 'internal: count rows of a scores table, and their distinct vectors';
COMMENT ON FUNCTION mdrift.monitor_excess_p IS 'internal: the chance of so many flags without drift';
COMMENT ON FUNCTION mdrift.monitor_query IS 'internal: SQL that reads a source with its scores';
COMMENT ON FUNCTION mdrift.monitor_periods IS 'internal: the counts of each period';
COMMENT ON FUNCTION mdrift.monitor_was_given IS 'internal: whether training was given this vector';
COMMENT ON FUNCTION mdrift.monitor_reference IS 'internal: the profile of a period, or of training';
COMMENT ON FUNCTION mdrift.monitor_feature_names IS 'internal: the option feature_names as an array';
COMMENT ON FUNCTION mdrift.timeline IS 'drift, rejection and an alert for each period';
COMMENT ON FUNCTION mdrift.drift_by_family IS 'drift and rejection by period and nearest family';
COMMENT ON FUNCTION mdrift.moved_features
    IS 'the features that differ most from the training rows, in each period';
