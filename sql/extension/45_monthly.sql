-- The monthly view of a scores table.

CREATE FUNCTION mdrift.loop_wilson(hits bigint, trials bigint, OUT share double precision,
                                   OUT low double precision, OUT high double precision)
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
    SELECT k / n, greatest((k + z * z / 2 - spread) / (n + z * z), 0),
           least((k + z * z / 2 + spread) / (n + z * z), 1)
    FROM (SELECT $1::float8, $2::float8, 1.959963984540054::float8 WHERE $2 > 0) v (k, n, z),
         LATERAL (SELECT z * sqrt(k * (n - k) / n + z * z / 4)) s (spread)
$$;

-- Picked labels are the hardest rows, so they say nothing about accuracy. A month is judged on all
-- its rows once all are labelled, or else on its audit sample once all of that is; and only on
-- first verdicts that were made before the label. F1 is 2J / (1 + J) for the share
-- J = TP / (TP + FP + FN), which gives it an interval too.
CREATE FUNCTION mdrift.loop_monthly_query(s mdrift.registry_settings, timezone text) RETURNS text
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    moment text := CASE WHEN s.seen_at_column IS NOT NULL THEN 'r.seen_at'
                        ELSE 'coalesce(c.first_scored_at, c.scored_at)' END;
BEGIN
    PERFORM now() AT TIME ZONE timezone;
    IF coalesce(mdrift.source_type(s.source, s.seen_at_column) = 'timestamptz'::regtype, true) THEN
        moment := format('%s AT TIME ZONE %L', moment, timezone);
    END IF;

    -- The view should not stand in the way of a change to the features' columns.
    s.features_column := s.id_column;
    s.columns := NULL;
    RETURN format($sql$
        SELECT month, rows, unscored_rows, model_versions,
               drifting_rows / nullif(tested_rows, 0)::float8 AS drift_share,
               drifting_vectors / nullif(tested_vectors, 0)::float8 AS distinct_drift_share,
               expected_drift_share, malicious_share, labels, audit_rows, judged_on,
               tp + fp + fn + tn AS judged_rows,
               2 * j.share / (1 + j.share) AS f1, 2 * j.low / (1 + j.low) AS f1_low,
               2 * j.high / (1 + j.high) AS f1_high,
               missed.share AS fnr, missed.low AS fnr_low, missed.high AS fnr_high,
               alarms.share AS fpr, alarms.low AS fpr_low, alarms.high AS fpr_high
        FROM (SELECT date_trunc('month', (%1$s)::timestamp)::date AS month, count(*) AS rows,
                     count(*) - count(c.vector_key) AS unscored_rows,
                     string_agg(DISTINCT lpad(c.model_version::text, 10), ',') AS padded_versions,
                     count(c.is_drift) AS tested_rows,
                     count(*) FILTER (WHERE c.is_drift) AS drifting_rows,
                     count(DISTINCT c.vector_key) FILTER (WHERE c.is_drift IS NOT NULL)
                         AS tested_vectors,
                     count(DISTINCT c.vector_key) FILTER (WHERE c.is_drift) AS drifting_vectors,
                     round(avg(c.drift_alpha)::numeric, 9)::float8 AS expected_drift_share,
                     avg(c.predicted_malicious::int::float8) AS malicious_share,
                     count(*) FILTER (WHERE r.labelled) AS labels,
                     count(*) FILTER (WHERE c.audit) AS audit_rows,
                     CASE WHEN count(*) FILTER (WHERE NOT c.first_labelled) = 0 THEN NULL
                          WHEN count(r.malicious) = count(*) THEN 'all rows'
                          WHEN bool_and(r.malicious IS NOT NULL) FILTER (WHERE c.audit) THEN 'audit'
                     END AS judged_on,
                     %4$s
              FROM (%2$s) r LEFT JOIN %3$s c ON c.id = r.id
              GROUP BY 1) m,
             LATERAL (SELECT replace(padded_versions, ' ', '') AS model_versions, %5$s) chosen,
             mdrift.loop_wilson(tp, tp + fp + fn) j, mdrift.loop_wilson(fn, tp + fn) missed,
             mdrift.loop_wilson(fp, fp + tn) alarms
        ORDER BY month
    $sql$, moment, mdrift.source_query(s), s.scores_table, cells.counts, cells.choices)
    FROM (SELECT string_agg(format(
                     'count(*) FILTER (WHERE NOT c.first_labelled AND %2$s) AS all_%1$s, '
                     'count(*) FILTER (WHERE NOT c.first_labelled AND %2$s AND c.audit) '
                     'AS audit_%1$s',
                     cell, condition), ', ') AS counts,
                 string_agg(format('CASE judged_on WHEN ''audit'' THEN audit_%1$s '
                                   'WHEN ''all rows'' THEN all_%1$s END AS %1$s',
                                   cell), ', ') AS choices
          FROM (VALUES ('tp', 'c.first_malicious AND r.malicious'),
                       ('fp', 'c.first_malicious AND NOT r.malicious'),
                       ('fn', 'NOT c.first_malicious AND r.malicious'),
                       ('tn', 'NOT c.first_malicious AND NOT r.malicious'))
               v (cell, condition)) cells;
END
$$;

COMMENT ON FUNCTION mdrift.loop_wilson IS 'internal: a share with its 95% Wilson interval';
COMMENT ON FUNCTION mdrift.loop_monthly_query IS 'internal: the definition of a monthly view';
