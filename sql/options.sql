-- Options: what is refused, and what a warm start inherits.
\set SHOW_CONTEXT never
\pset tuples_only on
\pset format unaligned

CREATE TEMP TABLE samples AS
SELECT ARRAY[i, i % 2] AS features, i % 2 = 1 AS malicious, 'f' || i % 4 AS family
FROM generate_series(1, 200) i;

CREATE FUNCTION pg_temp.fit(options jsonb) RETURNS mdrift.model
    LANGUAGE sql AS 'SELECT mdrift.fit(features, malicious, family, options) FROM samples';

SELECT pg_temp.fit('[]');
SELECT pg_temp.fit('{"epoch": 1}');
SELECT pg_temp.fit('{"alpha": 0.1}');
SELECT pg_temp.fit('{"seed": 1.5}');
SELECT pg_temp.fit('{"seed": "1"}');
SELECT pg_temp.fit('{"drift_alpha": 1}');
SELECT pg_temp.fit('{"hidden": []}');
SELECT pg_temp.fit('{"hidden": [1, 1, 1, 1, 1, 1, 1, 1, 1]}');
SELECT pg_temp.fit('{"hidden": [[1]]}');
SELECT pg_temp.fit('{"benign": ["a"]}');
SELECT pg_temp.fit('{"columns": [1]}');
SELECT pg_temp.fit('{"method": "cade", "trees": 5}');
SELECT pg_temp.fit('{"threshold": 0.5, "target_fpr": 0.1}');
SELECT pg_temp.fit('{"feature_names": ["one"]}');
SELECT mdrift.fit(features, family, '{"method": "trees", "trees": 1, "threshold": 0.4}') FROM samples;
SELECT mdrift.fit(features, family, jsonb_build_object('seed', features[1])) FROM samples;

\set VERBOSITY sqlstate
SELECT pg_temp.fit('{"method": "forest"}');
SELECT pg_temp.fit('{"method": "hcc", "hidden": [4], "epochs": 9, "learning_rate": 1e20}');
SELECT pg_temp.fit('{"method": "trees", "trees": 1, "target_fpr": 0.001}');
\set VERBOSITY default

CREATE TEMP TABLE first AS
SELECT pg_temp.fit('{"method": "HCC", "hidden": 4, "epochs": 2, "seed": 7, "threshold": 0.25,
                     "margin": null}') AS model;

SELECT mdrift.configure(model, '{"epochs": 3}') FROM first;
SELECT mdrift.configure(model, '{"method": "trees"}') FROM first;

CREATE FUNCTION pg_temp.summary(model mdrift.model) RETURNS jsonb LANGUAGE sql AS $$
    SELECT jsonb_object_agg(key, value) FROM jsonb_each(mdrift.describe(model) -> 'options')
    WHERE key IN ('method', 'hidden', 'seed', 'warm_epochs', 'threshold', 'target_fpr')
$$;

SELECT pg_temp.summary(model) FROM first;

-- One way to cut the verdict replaces the other.
SELECT pg_temp.summary(mdrift.configure(model, '{"target_fpr": 0.5}')) FROM first;

-- To a warm start, epochs are its own.
SELECT pg_temp.summary(mdrift.refit(model, features, malicious, family, '{"epochs": 1}'))
FROM first, samples;

-- Another method keeps only the options that all methods have.
SELECT pg_temp.summary(mdrift.refit(model, features, malicious, family,
                                    '{"method": "trees", "trees": 1}'))
FROM first, samples;
