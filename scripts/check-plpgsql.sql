-- Runs plpgsql_check on every PL/pgSQL function of the extension, and fails on any finding.
\set ON_ERROR_STOP on
CREATE EXTENSION mdrift;
CREATE EXTENSION plpgsql_check;

-- Trigger functions are attached to users' tables, so they may assume no column.
CREATE TABLE any_table ();

DO $$
DECLARE
    findings text;
BEGIN
    SELECT string_agg(format('%s line %s: %s: %s', p.oid::regprocedure, c.lineno, c.level, c.message),
                      E'\n' ORDER BY p.proname, c.lineno)
    INTO findings
    FROM pg_proc p
    JOIN pg_language l ON l.oid = p.prolang
    CROSS JOIN LATERAL plpgsql_check_function_tb(
        p.oid::regprocedure,
        CASE WHEN p.prorettype = 'trigger'::regtype THEN 'any_table'::regclass ELSE 0::oid END,
        fatal_errors => false) c
    WHERE l.lanname = 'plpgsql' AND p.pronamespace = 'mdrift'::regnamespace
      -- It says this of every function that returns its rows with RETURN QUERY EXECUTE.
      AND c.message NOT LIKE 'OUT variable % is maybe unmodified';

    IF findings IS NOT NULL THEN
        RAISE EXCEPTION E'plpgsql_check found:\n%', findings;
    END IF;
END
$$;
