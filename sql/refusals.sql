-- Features and models that cannot be used.
\set SHOW_CONTEXT never
\pset tuples_only on
\pset format unaligned
\pset null (null)

CREATE TEMP TABLE two AS
SELECT * FROM (VALUES (1, 0.5, 'a', '{"method": "trees", "trees": 1}'::jsonb),
                      (2, 1.5, 'b', '{"method": "trees", "trees": 1}')) v (n, x, family, small);

CREATE TEMP TABLE models AS
SELECT mdrift.fit(ARRAY[n, x], family, small) AS positional,
       mdrift.fit(ROW(n, x), family, small) AS named,
       mdrift.fit(two, family, small || '{"columns": ["n", "x"]}') AS columns
FROM two;

-- Training.
SELECT mdrift.fit(ARRAY[n], family) FROM two WHERE false;
SELECT mdrift.fit(ARRAY[n], family) FROM two WHERE n = 1;
SELECT mdrift.fit(array_fill(1, ARRAY[n]), family) FROM two;
SELECT mdrift.fit(ARRAY[0, 0], family) FROM two;
SELECT mdrift.fit(n, family) FROM two;
SELECT mdrift.fit(family, family) FROM two;
SELECT mdrift.fit(ROW(n, now()), family) FROM two;
SELECT mdrift.fit(ARRAY[i], i::text) FROM generate_series(1, 10001) i;
SELECT mdrift.refit(NULL, ARRAY[n, x], family) FROM two;
SELECT mdrift.refit(positional, ARRAY[n], family) FROM models, two;
SELECT mdrift.refit(positional, ARRAY[n, x], n = 1, family) FROM models, two;
SELECT mdrift.refit(CASE n WHEN 1 THEN named ELSE columns END, ROW(n, x), family) FROM models, two;

-- Scoring.
SELECT mdrift.drift(positional, ARRAY[1, 2, 3]) FROM models;
SELECT mdrift.drift(positional, '{}'::int[]) FROM models;
SELECT mdrift.drift(positional, ARRAY[[1, 2]]) FROM models;
SELECT mdrift.drift(positional, '{1, NaN}'::real[]) FROM models;
SELECT mdrift.drift(positional, '{NULL, -Infinity}'::numeric[]) FROM models;
SELECT mdrift.drift(positional, '[1, "a"]'::jsonb) FROM models;
SELECT mdrift.drift(positional, ARRAY['a']) FROM models;
SELECT mdrift.drift(named, B'01') FROM models;
SELECT mdrift.drift(named, ROW(1, 'NaN'::real)) FROM models;
SELECT mdrift.drift(named, ROW(1, '{1, NaN}'::real[])) FROM models;
SELECT mdrift.drift(named, '"{}"'::jsonb) FROM models;
SELECT mdrift.drift(named, '["a", 1]'::jsonb) FROM models;
SELECT mdrift.drift(named, (repeat('{"a":', 40) || 1 || repeat('}', 40))::jsonb) FROM models;
SELECT mdrift.drift(named, jsonb_build_object(repeat('a', 2000), ARRAY[1])) FROM models;
SELECT mdrift.drift(columns, '{"n": 1}'::jsonb) FROM models;
SELECT mdrift.drift(columns, ROW(1, 2)) FROM models;
SELECT mdrift.embed(named, ROW(1, 2)) FROM models;

-- Stored values.
SELECT 'android'::text::mdrift.model;
SELECT ''::bytea::mdrift.model;
SELECT set_byte(named::bytea, 0, 0)::mdrift.model FROM models;
SELECT set_byte(named::bytea, 10, 1)::mdrift.model FROM models;
SELECT (named::bytea || '\x00')::mdrift.model FROM models;

-- A right checksum does not excuse a wrong body.
SELECT (substr(named::bytea, 1, 28) || sha256(body) || body)::mdrift.model
FROM models, substr(named::bytea, 61, 16) body;

\set VERBOSITY sqlstate
SELECT set_byte(named::bytea, 4, 200)::mdrift.model FROM models;
