-- Training leaves one thread and no process, with whichever OpenBLAS and XGBoost are installed.
SELECT no_plan();

CREATE FUNCTION pg_temp.train(options jsonb) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM mdrift.fit(ARRAY[hashint4(i), hashint4(-i)], 'f' || i % 20, options || '{"threads": 2}')
    FROM generate_series(1, 1000) i;
    RETURN 'trained';
EXCEPTION WHEN query_canceled THEN
    RETURN 'cancelled';
END $$;

CREATE FUNCTION pg_temp.alone() RETURNS text LANGUAGE sql AS $$
    SELECT ok(count(*) = 1
              AND coalesce(min(pg_read_file(children, 0, 100, true)), '') = '',
              'one thread and no child')
    FROM pg_ls_dir('/proc/self/task') task, format('/proc/self/task/%s/children', task) children
$$;

SELECT is(pg_temp.train('{"hidden": [64, 8], "epochs": 1, "trees": 1}'), 'trained');
SELECT pg_temp.alone();

SET statement_timeout = '300ms';
SELECT pg_temp.train('{"hidden": [64, 8], "epochs": 100000}') AS network \gset
RESET statement_timeout;
SELECT is(:'network'::text, 'cancelled');
SELECT pg_temp.alone();

SET statement_timeout = '300ms';
SELECT pg_temp.train('{"method": "trees", "trees": 10000}') AS trees \gset
RESET statement_timeout;
SELECT is(:'trees'::text, 'cancelled');
SELECT pg_temp.alone();

SELECT * FROM finish();
