-- Awkward training sets, and what must not change a model.
BEGIN;
SELECT no_plan();

CREATE TEMP TABLE samples AS
SELECT i, i % 3 > 0 AS malicious, CASE WHEN i % 3 > 0 THEN 'f' || i % 3 END AS family,
       ARRAY(SELECT hashint4(i * 10 + k) % 100 / 50.0 + 6 * (k % 3 = i % 3)::int
             FROM generate_series(1, 6) k)::float8[] AS features
FROM generate_series(1, 150) i;

CREATE TEMP TABLE methods AS
SELECT method, jsonb_build_object('method', method) || options::jsonb AS options
FROM (VALUES ('auto', '{"hidden": [8, 4], "epochs": 20, "batch_size": 16, "trees": 5}'),
             ('cade', '{"hidden": [8], "epochs": 20, "learning_rate": 0.02}'),
             ('hcc', '{"hidden": [8, 4], "epochs": 5, "batch_size": 32}'),
             ('trees', '{"trees": 5}')) m (method, options);

CREATE TEMP TABLE models AS
SELECT method, options,
       (SELECT mdrift.fit(features, malicious, family, options)
        FROM samples) AS model
FROM methods;

SELECT cmp_ok(avg((predicted_malicious = malicious)::int), '>', 0.95, method || ' learns')
FROM models, samples, mdrift.predict(model, features) GROUP BY method;

SELECT is(md5(mdrift.fit(features, malicious, family, options ORDER BY hashint4(i))::bytea),
          min(md5(model::bytea)), method || ': the order of rows does not matter')
FROM models, samples GROUP BY method;

SELECT is(md5(mdrift.refit(model, features[:5] || i / 140.0::float8, malicious, family
                           ORDER BY i)::bytea),
          md5(mdrift.refit(model, features[:5] || i / 140.0::float8, malicious, family
                           ORDER BY i DESC)::bytea), method || ': nor in a warm start')
FROM models, samples GROUP BY method;

SELECT is(md5(mdrift.fit(to_jsonb(s), malicious, family, o ORDER BY i)::bytea),
          md5(mdrift.fit(to_jsonb(s), malicious, family, o ORDER BY i DESC)::bytea),
          'nor with named features and two threads')
FROM samples s, (SELECT options || '{"threads": 2, "epochs": 1}' FROM methods
                 WHERE method = 'auto') m (o);

SELECT isnt(mdrift.drift(mdrift.fit(features, malicious, family, options || '{"seed": 1}'), p),
            mdrift.drift(mdrift.fit(features, malicious, family, options || '{"seed": 2}'), p),
            'the seed matters')
FROM methods, samples, (VALUES (ARRAY[1, 2, 3, 4, 5, 6])) v (p) WHERE method = 'hcc' GROUP BY p;

SELECT is(md5(mdrift.fit(features, malicious::int, coalesce(family, spelling), options)::bytea),
          min(md5(model::bytea)), format('labels 0 and 1, and benign rows of family %L', spelling))
FROM models, samples, unnest(ARRAY[NULL, '', 'benign', 'f1']) spelling
WHERE method = 'hcc' GROUP BY spelling;

SELECT is(mdrift.score(mdrift.fit(features, coalesce(family, 'benign'),
                                  options || '{"benign": "benign"}'), p),
          (SELECT mdrift.score(model, p) FROM models WHERE method = 'hcc'),
          'the option benign stands in for the column')
FROM methods, samples, (VALUES (ARRAY[1, 2, 3, 4, 5, 6])) v (p) WHERE method = 'hcc' GROUP BY p;

SELECT is(mdrift.describe(mdrift.fit(features, malicious, family,
                                     options || '{"unknown_families": ["f2"]}')) -> 'classes',
          mdrift.describe(mdrift.fit(features, malicious, nullif(family, 'f2'), options))
              -> 'classes', 'unknown_families are as NULL')
FROM methods, samples WHERE method = 'hcc';

CREATE TEMP VIEW awkward (name, features, malicious, family) AS
          SELECT 'two rows', features, malicious, family FROM samples WHERE i IN (2, 3)
UNION ALL SELECT 'five rows', features, malicious, family FROM samples WHERE i <= 5
UNION ALL SELECT 'a family of one row', features, malicious, CASE i WHEN 1 THEN 'lone' END
          FROM samples
UNION ALL SELECT 'a family of identical rows',
                 CASE family WHEN 'f1' THEN '{1,2,3,4,5,6}' ELSE features END, malicious, family
          FROM samples
UNION ALL SELECT 'one vector with every label', '{1,2,3,4,5,6}', malicious, family FROM samples
UNION ALL SELECT 'all-zero vectors', CASE WHEN i < 9 THEN '{0,0,0,0,0,0}' ELSE features END,
                 malicious, family FROM samples
UNION ALL SELECT 'constant and all-NULL columns', features[:4] || '{7,NULL}', malicious, family
          FROM samples
UNION ALL SELECT 'values near 1e30', features[:3] || ARRAY[1e30 * i, -1e300, 1e-40 * i]::float8[],
                 malicious, family FROM samples;

CREATE TEMP TABLE awkward_models AS
SELECT name, method, mdrift.fit(features, malicious, family, options) AS model
FROM awkward, methods GROUP BY name, method;

-- NaN is greater than every number here.
SELECT ok(bool_and(coalesce(
              p_malicious BETWEEN 0 AND 1 AND p_family BETWEEN 0 AND 1 AND drift < 'inf'
              AND pseudo_loss < 'inf' AND distance < 'inf' AND probability BETWEEN 0 AND 1
              AND (mad_score < 'inf' OR method = 'trees'), false)),
          format('%s: finite scores from %s', method, name))
FROM awkward_models,
     (VALUES ('{1,2,3,4,5,6}'::real[]), ('{0,0,0,0,0,0}'), ('{3e38,-3e38,1e-44,NULL,1e30,0}')) p (f),
     mdrift.score(model, f), mdrift.families(model, f)
GROUP BY name, method ORDER BY name, method;

SELECT ok(drift_p IS NULL AND is_drift IS NULL, method || ': five rows cannot calibrate')
FROM awkward_models, mdrift.score(model, '{1,2,3,4,5,6}') WHERE name = 'five rows';

-- One malicious vector, 20,000 times, in the midst of the benign rows.
WITH flooded AS (
    SELECT method, mdrift.fit(features, malicious, family, options) AS model
    FROM methods, (SELECT features, malicious, family FROM samples
                   UNION ALL SELECT '{0,0,6,0,0,6}', true, 'f1' FROM generate_series(1, 20000)) s
    WHERE method IN ('auto', 'trees') GROUP BY method)
SELECT cmp_ok(avg((predicted_malicious = malicious)::int), '>', 0.85,
              method || ': a repeated vector does not dominate')
FROM flooded, samples, mdrift.predict(model, features) GROUP BY method;

SELECT is(ARRAY(SELECT f.family FROM mdrift.families(model, '{1,2,3,4,5,6}') f
                ORDER BY f.family COLLATE "C"),
          ARRAY['"a'', b\', 'Ünï 家族'], 'names come back unchanged')
FROM (SELECT mdrift.fit(features, CASE WHEN malicious THEN 'Ünï 家族' ELSE '"a'', b\' END, options)
      FROM samples, methods WHERE method = 'trees') m (model);

SELECT ok(bool_and(
              mdrift.drift(model, features) = s.drift
              AND mdrift.pseudo_loss(model, features) = s.pseudo_loss
              AND mdrift.predict(model, features)
                  = (predicted_malicious, p_malicious, predicted_family, p_family)::mdrift.prediction
              AND is_drift = (drift_p <= 0.05)
              AND p_family = (SELECT probability FROM mdrift.families(model, features) f
                              WHERE f.family = predicted_family)),
          method || ': the functions agree with score')
FROM models, samples, mdrift.score(model, features) s GROUP BY method;

SELECT ok(bool_and(b.drift_p = a.drift_p AND b.is_drift = (a.drift_p <= 0.5)
                   AND b.predicted_malicious = (a.p_malicious > 0.9)),
          method || ': configure moves only the cuts')
FROM models, mdrift.configure(model, '{"drift_alpha": 0.5, "threshold": 0.9}') changed, samples,
     mdrift.score(model, features) a, mdrift.score(changed, features) b GROUP BY method;

SELECT is(md5(model::text::mdrift.model::bytea::mdrift.model::bytea), md5(model::bytea),
          method || ': text and bytea keep every byte') FROM models;

SELECT * FROM finish();
ROLLBACK;
