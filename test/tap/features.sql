-- Every type of features gives the same model and the same scores.
BEGIN;
SELECT no_plan();

CREATE TYPE pg_temp.protocol AS ENUM ('p0', 'p1', 'p2');
CREATE DOMAIN pg_temp.counts AS int[];

-- 70 bits cross a word of 64 and end inside a byte.
CREATE TEMP TABLE samples AS
SELECT i, i % 3 > 0 AS malicious, 'f' || i % 3 AS family,
       ARRAY(SELECT (hashint4(i * 100 + k) & 7 < 1 + 3 * (k % 3 = i % 3)::int)::int
             FROM generate_series(1, 70) k) AS bits,
       ARRAY(SELECT (hashint4(i * 100 + k) % 9 + 4 * (k % 3 = i % 3)::int) / 4.0
             FROM generate_series(1, 11) k) AS numbers,
       i % 5 - 2 AS a, i % 2 = 0 AS b, 'p' || i % 3 AS c, nullif(i % 7, 3) AS d
FROM generate_series(1, 120) i;

ALTER TABLE samples ADD tokens text[];
UPDATE samples SET tokens = ARRAY(SELECT 't' || k FROM generate_series(1, 70) k WHERE bits[k] = 1);

CREATE FUNCTION pg_temp.fit(features text, options jsonb DEFAULT '{}') RETURNS mdrift.model
LANGUAGE plpgsql AS $$
DECLARE
    model mdrift.model;
BEGIN
    EXECUTE format('SELECT mdrift.fit(%s, malicious, family, $1) FROM samples', features)
    INTO model USING '{"hidden": [8, 4], "epochs": 2, "trees": 2}' || options;
    RETURN model;
END $$;

CREATE FUNCTION pg_temp.scores(model mdrift.model, features text) RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
    digest text;
BEGIN
    EXECUTE format($sql$SELECT md5(string_agg(concat(mdrift.score($1, %1$s), mdrift.embed($1, %1$s)),
                                              '' ORDER BY i)) FROM samples$sql$, features)
    INTO digest USING model;
    RETURN digest;
END $$;

CREATE FUNCTION pg_temp.alike(first text, VARIADIC others text[]) RETURNS SETOF text
LANGUAGE sql AS $$
    WITH m AS MATERIALIZED (SELECT pg_temp.fit(first) AS model)
    SELECT is(md5(pg_temp.fit(other)::bytea) || pg_temp.scores(model, other),
              md5(model::bytea) || pg_temp.scores(model, first), other)
    FROM m, unnest(others) other
$$;

SELECT pg_temp.alike('bits',
    'bits::smallint[]', 'bits::bigint[]', 'bits::real[]', 'bits::float8[]', 'bits::numeric[]',
    'bits::boolean[]', 'bits::pg_temp.counts', 'to_jsonb(bits)', 'to_json(bits::boolean[])',
    $$array_to_string(bits, '')::bit(70)$$, $$array_to_string(bits, '')::varbit$$,
    $$('[-5:64]=' || bits::text)::int[]$$);

SELECT pg_temp.alike('numbers', 'numbers::real[]', 'numbers::float8[]', 'to_jsonb(numbers)');
SELECT pg_temp.alike('ARRAY[a, d]', 'ARRAY[a, d]::numeric[]', 'to_jsonb(ARRAY[a, d])');

SELECT pg_temp.alike('tokens',
    'tokens::varchar[]', 'tokens::char(8)[]', 'tokens::name[]', 'to_jsonb(tokens)',
    'ARRAY(SELECT unnest(tokens) ORDER BY 1 DESC)', 'tokens || tokens || NULL::text',
    '(SELECT jsonb_object_agg(t, true) FROM unnest(tokens) t)',
    $$(SELECT jsonb_object_agg('t' || k, bits[k]) FROM generate_series(1, 70) k)$$);

SELECT pg_temp.alike('(SELECT r FROM (SELECT a, b, c, d) r)',
    '(SELECT r FROM (SELECT d::real, c::pg_temp.protocol, b::int, a::numeric) r)',
    '(SELECT to_jsonb(r) FROM (SELECT a, b, c, d) r)',
    '(SELECT to_json(r) FROM (SELECT a, b, c, d) r)');

SELECT pg_temp.alike('(SELECT r FROM (SELECT numbers, tokens, ROW(a, c) AS nest) r)',
    '(SELECT to_jsonb(r) FROM (SELECT numbers, tokens, ROW(a, c) AS nest) r)',
    $$(SELECT r FROM (SELECT to_jsonb(numbers) numbers, tokens, a "nest.f1", c "nest.f2") r)$$);

SELECT EXISTS (SELECT FROM pg_available_extensions WHERE name = 'vector') AS has_vector \gset
\if :has_vector
    CREATE EXTENSION IF NOT EXISTS vector;
    SELECT pg_temp.alike('numbers',
        'numbers::vector', 'numbers::halfvec', 'numbers::vector::sparsevec');
    SELECT pg_temp.alike('(SELECT r FROM (SELECT numbers) r)',
        '(SELECT r FROM (SELECT numbers::vector::sparsevec) r)');
\else
    SELECT skip('pgvector is not installed', 4);
\endif

CREATE TEMP TABLE models AS
SELECT pg_temp.fit('bits') AS bits, pg_temp.fit('tokens') AS tokens,
       pg_temp.fit('ARRAY[a, d]') AS pair,
       pg_temp.fit('samples', '{"columns": ["a", "c"]}') AS columns;

SELECT isnt(pg_temp.scores(bits, 'bits'), pg_temp.scores(bits, 'bits[2:] || 0'),
            'the comparison tells features apart') FROM models;
SELECT is(pg_temp.scores(bits, $$array_to_string(bits, '')$$), pg_temp.scores(bits, 'bits'),
          'text is read as a bit string') FROM models;
SELECT is(mdrift.score(pair, '{1, NULL}'), mdrift.score(pair, ARRAY[1, NULL]),
          'an untyped array of numbers') FROM models;
SELECT is(mdrift.score(tokens, '{t1, "t2"}'), mdrift.score(tokens, '{"t1": 1, "t2": true}'),
          'untyped tokens and JSON') FROM models;
SELECT isnt(mdrift.embed(pair, '{1, NULL}'), mdrift.embed(pair, '{1, 0}'), 'NULL is not zero')
FROM models;
SELECT is(pg_temp.scores(columns, $$jsonb_build_object('c', c, 'a', a, 'other', i)$$),
          pg_temp.scores(columns, 'samples'), 'a model of columns ignores other fields')
FROM models;
SELECT cmp_ok(mdrift.drift(m.tokens, s.tokens || '{never,seen}'), '>',
              mdrift.drift(m.tokens, s.tokens), 'unseen names are evidence')
FROM models m, samples s WHERE i = 1;
SELECT is(mdrift.drift(bits, NULL::int[]), NULL, 'NULL features give NULL') FROM models;

SELECT * FROM finish();
ROLLBACK;
