-- Replaying history through the code of pick and retrain. It writes nothing.

CREATE FUNCTION mdrift.loop_tally(model mdrift.model, labels text, OUT rows bigint,
                                  OUT correct bigint, OUT wrong bigint, OUT tp bigint,
                                  OUT fp bigint, OUT fn bigint, OUT tn bigint)
    AS 'MODULE_PATHNAME', 'mdrift_loop_tally' LANGUAGE c STABLE STRICT;

-- The condition for rows from before a time, or with one of the ids.
CREATE FUNCTION mdrift.loop_known(before timestamptz, ids text[]) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT format('(seen_at < %L::timestamptz AND labelled OR id = ANY (%L))',
                  to_json($1) #>> '{}', $2)
$$;

-- The rows that a retrain may see: the known ones, and to adapt, earlier ones without their labels.
CREATE FUNCTION mdrift.loop_visible(rows text, known text, adapt_until timestamptz) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT format('SELECT features, malicious, family, label, labelled FROM (%s) r WHERE %s', $1, $2)
        || CASE WHEN $3 IS NULL THEN '' ELSE format(
               ' UNION ALL SELECT features, NULL, NULL, NULL, false FROM (%s) r'
               ' WHERE seen_at < %L::timestamptz AND %s IS NOT TRUE', $1, to_json($3) #>> '{}', $2) END
$$;

CREATE FUNCTION mdrift.backtest(
    source regclass, train_until timestamptz, budget integer, label_delay interval DEFAULT '0',
    period interval DEFAULT '1 month', since timestamptz DEFAULT NULL,
    until timestamptz DEFAULT NULL, strategy text DEFAULT 'auto', audit integer DEFAULT 0,
    options jsonb DEFAULT NULL, id text DEFAULT NULL, features text DEFAULT 'features',
    columns text[] DEFAULT NULL, malicious text DEFAULT 'malicious', family text DEFAULT 'family',
    seen_at text DEFAULT 'seen_at', details boolean DEFAULT false)
    RETURNS TABLE (period_start timestamptz, rows bigint, tp bigint, fp bigint, fn bigint,
                   tn bigint, f1 double precision, fnr double precision, fpr double precision,
                   accuracy double precision, labels integer, version integer,
                   seconds double precision, picked text[], model mdrift.model)
    LANGUAGE plpgsql STABLE ROWS 36 SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    s mdrift.registry_settings := mdrift.source_settings(
        source, id, features, columns, malicious, family, seen_at, options ->> 'benign');
    started timestamptz := clock_timestamp();
    last_seen timestamptz;
    period_end timestamptz;
    periods integer := 0;
    deployed mdrift.model;
    step record;
    asked text[] := '{}'::text[];             -- the ids picked so far
    due timestamptz[] := '{}'::timestamptz[]; -- when each one's label arrives
    revealed integer := 0;
    arrived integer;
    adapts boolean := mdrift.loop_adapts(NULL, options);
BEGIN
    PERFORM mdrift.source_require(s, 'seen_at');
    IF NOT coalesce(isfinite(train_until) AND train_until + period > train_until
                    AND label_delay >= '0', false) THEN
        RAISE invalid_parameter_value USING
            MESSAGE = 'train_until must be a time, period positive, and label_delay not negative';
    END IF;
    EXECUTE format('SELECT max(seen_at) FROM (%s) r WHERE isfinite(seen_at)',
                   mdrift.source_query(s, train_until, until)) INTO last_seen;
    IF last_seen IS NULL THEN
        RAISE no_data_found
            USING MESSAGE = format('%s has no row to replay after train_until', source);
    ELSIF extract(epoch FROM last_seen - train_until) > 10000 * extract(epoch FROM period) THEN
        RAISE program_limit_exceeded USING MESSAGE = 'a backtest can have at most 10000 periods',
            HINT = 'Give a longer period, or an earlier until.';
    END IF;

    -- An empty pick has the arguments checked before the long part.
    PERFORM mdrift.loop_pick('', NULL, s, NULL, NULL, '', 0,
                             CASE WHEN audit BETWEEN 0 AND budget THEN 0 END, strategy);
    deployed := mdrift.loop_fit(s, mdrift.source_query(s, since, train_until), NULL, options);
    version := 1;
    period_start := train_until;
    WHILE period_start <= last_seen LOOP
        periods := periods + 1;
        period_end := least(train_until + periods * period, until);

        -- Labels reach training here and nowhere else, and only those that were asked for.
        arrived := (SELECT count(*) FROM unnest(due) d WHERE d <= period_start);
        IF arrived > revealed OR (adapts AND periods > 1) THEN
            revealed := arrived;
            SELECT * INTO step FROM mdrift.loop_refit(
                s, mdrift.loop_visible(mdrift.source_query(s, since),
                                       mdrift.loop_known(train_until, asked[:revealed]),
                                       CASE WHEN adapts THEN period_start END), deployed, NULL);
            IF step.objection IS NULL THEN
                deployed := step.model;
                version := version + 1;
            ELSE
                RAISE WARNING 'the retrain before % is not deployed: %', period_start,
                step.objection;
            END IF;
        END IF;

        SELECT t.rows, t.tp, t.fp, t.fn, t.tn, 2 * t.tp / nullif(2 * t.tp + t.fp + t.fn, 0)::float8,
               t.fn / nullif(t.tp + t.fn, 0)::float8, t.fp / nullif(t.fp + t.tn, 0)::float8,
               t.correct / nullif(t.correct + t.wrong, 0)::float8
        INTO rows, tp, fp, fn, tn, f1, fnr, fpr, accuracy
        FROM mdrift.loop_tally(
            deployed, format('SELECT features, malicious, family FROM (%s) r',
                             mdrift.source_query(s, period_start, period_end))) t;

        picked := ARRAY(
            SELECT c.id FROM mdrift.loop_pick(NULL, deployed, s, period_start, period_end,
                                              mdrift.loop_known(train_until, asked), budget, audit,
                                              strategy) c
            WHERE c.rank IS NOT NULL);
        labels := cardinality(picked);
        asked := asked || picked;
        due := due || array_fill(period_end + label_delay, ARRAY[labels]);

        seconds := extract(epoch FROM clock_timestamp() - started);
        started := clock_timestamp();
        RAISE NOTICE '%: % rows, %, % labels, % s', period_start, rows,
            coalesce('F1 ' || round(f1::numeric, 3), 'accuracy ' || round(accuracy::numeric, 3),
                     'not judged'), labels, round(seconds::numeric, 1);
        picked := CASE WHEN details THEN picked END;
        model := CASE WHEN details THEN deployed END;
        RETURN NEXT;
        period_start := period_end;
    END LOOP;
END
$$;

COMMENT ON FUNCTION mdrift.loop_tally
    IS 'internal: count right and wrong verdicts in a query''s rows';
COMMENT ON FUNCTION mdrift.loop_known IS 'internal: the rows whose labels a backtest has asked for';
COMMENT ON FUNCTION mdrift.loop_visible IS 'internal: the rows that a retrain in a backtest reads';
COMMENT ON FUNCTION mdrift.backtest
    IS 'replay history: predict each period, label its picks, retrain; a row a period';
