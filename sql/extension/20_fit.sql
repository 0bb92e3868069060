-- The aggregates fit and refit, in every form of
--
--   [start,] features, [malicious,] family [, options]
--
-- Labels of any number type reach the double precision forms by implicit casts.

CREATE FUNCTION mdrift.fit_final(internal) RETURNS mdrift.model
    AS 'MODULE_PATHNAME', 'mdrift_fit_final' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 1e7;
COMMENT ON FUNCTION mdrift.fit_final(internal) IS 'aggregate final function';

DO $$
DECLARE
    form record;
BEGIN
    FOR form IN
        SELECT a.name, a.purpose || l.purpose AS purpose,
               concat_ws(', ', a.start, 'features anycompatible', l.malicious, 'family text',
                         o.options) AS arguments
        FROM (VALUES ('fit', NULL, 'train'),
                     ('refit', 'start mdrift.model', 'warm-start')) AS a (name, start, purpose),
             (VALUES ('malicious boolean', ' a model of verdicts and families'),
                     ('malicious double precision', ' a model of verdicts (0 or 1) and families'),
                     (NULL, ' a model of families')) AS l (malicious, purpose),
             (VALUES (NULL), ('options jsonb')) AS o (options)
    LOOP
        -- SSPACE keeps GROUP BY from hashing, which would hold every group's rows at once.
        EXECUTE format($sql$
            CREATE FUNCTION mdrift.%1$I(internal, %2$s) RETURNS internal
                AS 'MODULE_PATHNAME', %3$L LANGUAGE c IMMUTABLE PARALLEL SAFE COST 100;
            CREATE AGGREGATE mdrift.%4$I(%2$s) (
                SFUNC = mdrift.%1$I, STYPE = internal, SSPACE = 2000000000,
                FINALFUNC = mdrift.fit_final, PARALLEL = SAFE);
            COMMENT ON FUNCTION mdrift.%1$I(internal, %2$s) IS 'aggregate transition function';
            COMMENT ON AGGREGATE mdrift.%4$I(%2$s) IS %5$L;
        $sql$, form.name || '_step', form.arguments, 'mdrift_' || form.name || '_step', form.name,
               form.purpose);
    END LOOP;
END
$$;
