-- Diagnoses: what kind of drift it is.

CREATE TYPE mdrift.bias AS (
    verdict text,
    training_rows bigint,
    production_rows bigint,
    classifier_auc real,
    classifier_p double precision,
    training_distance real,
    production_distance real,
    distance_p double precision
);

CREATE FUNCTION mdrift.sampling_bias_step(internal, anycompatible, boolean) RETURNS internal
    AS 'MODULE_PATHNAME', 'mdrift_sampling_bias_step' LANGUAGE c IMMUTABLE PARALLEL SAFE
    COST 50;
CREATE FUNCTION mdrift.sampling_bias_final(internal) RETURNS mdrift.bias
    AS 'MODULE_PATHNAME', 'mdrift_sampling_bias_final' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE
    COST 1e6;
CREATE AGGREGATE mdrift.sampling_bias(features anycompatible, in_production boolean) (
    SFUNC = mdrift.sampling_bias_step, STYPE = internal, SSPACE = 10000000,
    FINALFUNC = mdrift.sampling_bias_final, PARALLEL = SAFE);

CREATE TYPE mdrift.class_drift AS (
    class text,
    is_family boolean,
    verdict text,
    reference_rows bigint,
    current_rows bigint,
    reference_error real,
    current_error real,
    error_p double precision,
    reference_novelty real,
    current_novelty real,
    novelty_p double precision,
    reference_share real,
    current_share real,
    share_p double precision
);

-- The query gives features, malicious, family, and whether the row is current. Where that is NULL,
-- the row counts only if it is one of the model's calibration rows.
CREATE FUNCTION mdrift.diagnose_classes(name text, version integer, query text)
    RETURNS SETOF mdrift.class_drift
    AS 'MODULE_PATHNAME', 'mdrift_diagnose_classes' LANGUAGE c STABLE STRICT ROWS 20;

CREATE FUNCTION mdrift.frontier_drift(name text, since timestamptz, until timestamptz DEFAULT NULL,
                                      reference_since timestamptz DEFAULT NULL,
                                      reference_until timestamptz DEFAULT NULL,
                                      version integer DEFAULT NULL)
    RETURNS SETOF mdrift.class_drift LANGUAGE plpgsql STABLE ROWS 20
    SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    s mdrift.registry_settings := mdrift.registry_open(name, 'score');
    part text := 'SELECT features, malicious, family, %s FROM (%s) r WHERE labelled';
BEGIN
    PERFORM mdrift.source_require(s, 'malicious or family');
    IF since IS NULL THEN
        RAISE null_value_not_allowed USING MESSAGE = 'since is NULL',
            HINT = 'Give the start of the period to diagnose.';
    END IF;
    RETURN QUERY SELECT * FROM mdrift.diagnose_classes(
        name, coalesce(version, mdrift.registry_deployed(name)),
        format(part, CASE WHEN coalesce(reference_since, reference_until) IS NULL
                          THEN 'NULL::boolean' ELSE 'false' END,
               mdrift.source_query(s, reference_since, coalesce(reference_until, since)))
        || ' UNION ALL ' || format(part, 'true', mdrift.source_query(s, since, until)));
END
$$;

CREATE FUNCTION mdrift.monitor_period(period text) RETURNS interval
    LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF lower(period) IN ('hour', 'day', 'week', 'month', 'year') THEN
        RETURN ('1 ' || period)::interval;
    ELSIF lower(period) = 'quarter' THEN
        RETURN interval '3 months';
    END IF;
    RAISE invalid_parameter_value USING MESSAGE = format('unknown period %L', period),
        HINT = 'Use hour, day, week, month, quarter or year.';
END
$$;

-- The quality of three models on some rows, and whether each beats the one before it: by two
-- points, and by a sign test at 5% on the rows where just one of them is right.
CREATE FUNCTION mdrift.diagnose_replays(rows text, frozen mdrift.model, kept mdrift.model,
                                        fresh mdrift.model, OUT labelled bigint, OUT metric text,
                                        OUT quality real[], OUT gains boolean[])
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
BEGIN
    EXECUTE format($sql$
        WITH verdicts AS (
            SELECT k, r.malicious, p.predicted_malicious, p.correct,
                   lag(p.correct) OVER (PARTITION BY r.number ORDER BY k) AS correct_before
            FROM (SELECT row_number() OVER () AS number, * FROM (%s) r
                  WHERE labelled AND features IS DISTINCT FROM NULL) r,
                 LATERAL (SELECT 1, * FROM mdrift.predict($1, r.features)
                          UNION ALL SELECT 2, * FROM mdrift.predict($2, r.features)
                          UNION ALL SELECT 3, * FROM mdrift.predict($3, r.features)) q (k),
                 LATERAL (SELECT predicted_malicious,
                                 coalesce(predicted_malicious = r.malicious,
                                          predicted_family = r.family, false) AS correct) p
        ), replays AS (
            SELECT k, count(*) AS n, count(predicted_malicious) > 0 AS has_verdicts,
                   CASE WHEN count(predicted_malicious) = 0 THEN avg(correct::int)
                        ELSE 2.0 * count(*) FILTER (WHERE malicious AND predicted_malicious)
                             / nullif(sum(malicious::int + predicted_malicious::int), 0)
                   END AS quality,
                   sum(correct::int - correct_before::int)
                       >= 1.96 * sqrt(count(*) FILTER (WHERE correct <> correct_before)) AS wins
            FROM verdicts GROUP BY k)
        SELECT max(n), CASE WHEN bool_or(has_verdicts) THEN 'f1' ELSE 'accuracy' END,
               array_agg(quality ORDER BY k), array_agg(gains IS TRUE ORDER BY k)
        FROM (SELECT *, wins AND quality - lag(quality) OVER (ORDER BY k) >= 0.02 AS gains
              FROM replays) r
    $sql$, rows) INTO labelled, metric, quality, gains USING frozen, kept, fresh;
END
$$;

CREATE FUNCTION mdrift.space_drift(name text, since timestamptz, until timestamptz DEFAULT NULL,
                                   period text DEFAULT 'month', options jsonb DEFAULT NULL)
    RETURNS TABLE (period_start timestamptz, verdict text, rows bigint, metric text, frozen real,
                   first_vocabulary real, fresh_vocabulary real, data_space_gap real,
                   feature_space_gap real)
    LANGUAGE plpgsql STABLE ROWS 12 SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    s mdrift.registry_settings := mdrift.registry_open(name, 'score');
    step interval := mdrift.monitor_period(period);
    inherited jsonb := (SELECT jsonb_object_agg(key, value)
                        FROM jsonb_each(mdrift.describe(name) -> 'options')
                        WHERE key IN ('method', 'benign', 'unknown_families'));
    starts timestamptz[];
    first mdrift.model;
    kept mdrift.model;
    fresh mdrift.model;
    r record;
BEGIN
    PERFORM mdrift.source_require(s, 'malicious or family');
    IF since IS NULL THEN
        RAISE null_value_not_allowed USING MESSAGE = 'since is NULL',
            HINT = 'Give the time at which the first model''s training rows end.';
    END IF;
    EXECUTE format('SELECT array_agg(DISTINCT date_trunc($1, seen_at::timestamptz)) '
                   'FROM (%s) r WHERE labelled AND isfinite(seen_at)',
                   mdrift.source_query(s, since, until))
    INTO starts USING period;
    IF coalesce(cardinality(starts), 0) < 2 THEN
        RAISE data_exception USING MESSAGE = 'the replay needs two periods that have labelled rows',
            HINT = 'The first is only learned from. Widen since and until, or shorten the period.';
    END IF;

    first := mdrift.loop_fit(s, mdrift.source_query(s, NULL, since), NULL,
                             inherited || coalesce(options, '{}'));
    kept := first;
    fresh := first;
    FOR period_start IN SELECT unnest(starts) ORDER BY 1 OFFSET 1 LOOP
        kept := mdrift.loop_fit(s, mdrift.source_query(s, NULL, period_start), kept,
                                '{"keep_vocabulary": 1}');
        fresh := mdrift.loop_fit(s, mdrift.source_query(s, NULL, period_start), fresh,
                                 '{"keep_vocabulary": 0}');
        r := mdrift.diagnose_replays(
            mdrift.source_query(s, period_start, least(period_start + step, until)),
            first, kept, fresh);
        verdict := CASE WHEN r.gains[2] AND r.gains[3] THEN 'data-space and feature-space drift'
                        WHEN r.gains[2] THEN 'data-space drift'
                        WHEN r.gains[3] THEN 'feature-space drift'
                        ELSE 'retraining gains nothing' END;
        rows := r.labelled;
        metric := r.metric;
        frozen := r.quality[1];
        first_vocabulary := r.quality[2];
        fresh_vocabulary := r.quality[3];
        data_space_gap := first_vocabulary - frozen;
        feature_space_gap := fresh_vocabulary - first_vocabulary;
        RETURN NEXT;
    END LOOP;
END
$$;

COMMENT ON TYPE mdrift.bias IS 'the result of mdrift.sampling_bias';
COMMENT ON TYPE mdrift.class_drift IS 'a row of mdrift.frontier_drift';
COMMENT ON FUNCTION mdrift.sampling_bias_step IS 'aggregate transition function';
COMMENT ON FUNCTION mdrift.sampling_bias_final IS 'aggregate final function';
COMMENT ON AGGREGATE mdrift.sampling_bias(anycompatible, boolean)
    IS 'whether the training rows are a fair sample of the production rows';
COMMENT ON FUNCTION mdrift.diagnose_classes IS 'internal: frontier_drift on the rows of a query';
COMMENT ON FUNCTION mdrift.frontier_drift
    IS 'for each class, whether its boundary moved, its look changed, or only its share';
COMMENT ON FUNCTION mdrift.monitor_period IS 'internal: check a period''s name, and give its length';
COMMENT ON FUNCTION mdrift.diagnose_replays IS 'internal: compare three models on labelled rows';
COMMENT ON FUNCTION mdrift.space_drift
    IS 'replay history to see what retraining gains from new rows, and what from new features';
