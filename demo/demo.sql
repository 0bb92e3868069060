-- The monthly loop on generated data: make demo, or psql -f demo/demo.sql in an empty database.

\set ON_ERROR_STOP on
\set QUIET on
\pset footer off
SET client_min_messages = warning;
CREATE EXTENSION IF NOT EXISTS mdrift;

\echo 'All data here is generated: apps that call APIs, and malware families that come and go.'

SELECT setseed(0.42) AS seeded \gset

-- A family lives for four months, and is rare in its first. Month 0 is the labelled history.
CREATE TABLE generated_families AS
SELECT * FROM unnest('{alder,birch,cedar,dogwood,elm,fir,ginkgo,hazel,ivy}'::text[],
                     '{-2,-1,-1,0,1,2,3,4,5}'::int[]) WITH ORDINALITY AS f (name, born, kind);

-- The truth, which stands in for an analyst. An app makes some of 40 common calls, and most of the
-- 12 calls of its kind: a malware family, or one of ten benign kinds.
CREATE TABLE generated_apps AS
WITH apps AS MATERIALIZED (
    SELECT row_number() OVER () AS id, month, name AS family, coalesce(kind, 10 + n % 50 / 5) AS kind
    FROM generate_series(0, 6) month
    CROSS JOIN generate_series(1, CASE month WHEN 0 THEN 3000 ELSE 1000 END) n
    LEFT JOIN LATERAL (
        SELECT * FROM generated_families
        WHERE n % 5 = 0 AND month BETWEEN born AND born + 3
        ORDER BY -ln(random()) * CASE WHEN born = month AND month > 0 THEN 3 ELSE 1 END
        LIMIT 1) f ON true)
SELECT id, (date '2024-12-01' + month * interval '1 month')::date + (id % 28)::int AS seen_at,
       ARRAY(SELECT 'api_' || CASE WHEN call <= 40 THEN call ELSE call + 12 * kind END
             FROM generate_series(1, 52) call
             WHERE random() < CASE WHEN call <= 40 THEN 2.0 / (call + 1) ELSE 0.85 END) AS features,
       family IS NOT NULL AS malicious, family
FROM apps;

CREATE TABLE samples (
    id bigint PRIMARY KEY,
    seen_at date NOT NULL,
    features text[] NOT NULL,
    malicious boolean,
    family text
);
INSERT INTO samples SELECT * FROM generated_apps WHERE seen_at < '2025-01-01';

\echo
\echo '1. Train on 3,000 labelled apps, and score whatever arrives from now on.'
\echo
\set ECHO queries
SELECT mdrift.train('android', 'samples'), mdrift.watch('android');
\set ECHO none

\echo '2. January arrives, unlabelled. These apps drift most. The family elm is new.'
\echo
INSERT INTO samples
SELECT id, seen_at, features FROM generated_apps WHERE date_trunc('month', seen_at) = '2025-01-01';

SELECT id, round(drift::numeric, 3) AS drift, round(drift_p::numeric, 4) AS drift_p, is_drift,
       predicted_family, coalesce(truth.family, 'benign') AS generated_as
FROM samples_scores JOIN generated_apps truth USING (id)
WHERE seen_at >= '2025-01-01'
ORDER BY samples_scores.drift DESC NULLS LAST
LIMIT 8;

\echo '3. Each month: pick 100 apps, 50 of them at random for an audit, label them, and retrain.'
\echo
DO $$
DECLARE
    month date;
BEGIN
    FOR month IN SELECT generate_series(date '2025-01-01', '2025-06-01', '1 month') LOOP
        INSERT INTO samples
        SELECT id, seen_at, features FROM generated_apps WHERE date_trunc('month', seen_at) = month
        ON CONFLICT DO NOTHING;

        UPDATE samples SET malicious = truth.malicious, family = truth.family
        FROM mdrift.pick(NULL::bigint, 'android', 100, since => month, audit => 50) picked
        JOIN generated_apps truth USING (id)
        WHERE samples.id = picked.id;

        PERFORM mdrift.retrain('android');
    END LOOP;
END
$$;

\echo 'F1 against the generated truth, of version 1 and of the version deployed when each app arrived:'
\echo
SELECT to_char(seen_at, 'YYYY-MM') AS month,
       round(2.0 * count(*) FILTER (WHERE frozen.predicted_malicious AND malicious)
             / sum(frozen.predicted_malicious::int + malicious::int), 2) AS frozen_f1,
       round(2.0 * count(*) FILTER (WHERE first_malicious AND malicious)
             / sum(first_malicious::int + malicious::int), 2) AS maintained_f1
FROM generated_apps JOIN samples_scores USING (id),
     mdrift.predict(mdrift.get_model('android', 1), features) frozen
WHERE seen_at >= '2025-01-01'
GROUP BY 1 ORDER BY 1;

\echo '4. In real life the truth is unknown. The view samples_scores_monthly needs only the audit.'
\echo
SELECT month, rows, model_versions AS version, round(drift_share::numeric, 3) AS drift_share,
       expected_drift_share AS expected, labels, judged_on, round(f1::numeric, 2) AS f1,
       round(f1_low::numeric, 2) AS f1_low, round(f1_high::numeric, 2) AS f1_high
FROM samples_scores_monthly
WHERE month >= '2025-01-01';

\if :{?report}
\echo '5. A report on what version 1 would have seen without retraining, for a browser:' :report
\echo
BEGIN;
SELECT mdrift.deploy('android', 1), mdrift.rescore('android') \gset
SELECT mdrift.report('android', since => '2025-01-01', period => 'week')
\g (format=unaligned tuples_only) :report
ROLLBACK;
\endif
