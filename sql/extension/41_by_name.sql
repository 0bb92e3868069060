-- The functions of a model, taking its name. They share the C functions of the forms for values.

DO $$
DECLARE
    f record;
BEGIN
    FOR f IN
        SELECT p.proname, p.prosrc, p.procost, p.proisstrict, nullif(p.prorows, 0) AS prorows,
               pg_get_function_result(p.oid) AS result,
               obj_description(p.oid, 'pg_proc') AS purpose,
               regexp_replace(pg_get_function_arguments(p.oid), '^[^,]*', 'name text') AS arguments,
               regexp_replace(oidvectortypes(p.proargtypes), '^[^,]*', 'text') AS types
        FROM pg_proc p
        WHERE p.pronamespace = 'mdrift'::regnamespace AND p.proargtypes[0] = 'mdrift.model'::regtype
          AND p.proname IN ('predict', 'score', 'drift', 'pseudo_loss', 'embed', 'families',
                            'describe', 'configure', 'explain', 'counterfactual', 'attribute',
                            'project', 'feature_importance', 'evasion', 'behaviours')
    LOOP
        EXECUTE format($sql$
            CREATE FUNCTION mdrift.%1$I(%2$s) RETURNS %3$s AS 'MODULE_PATHNAME', %4$L
                LANGUAGE c STABLE %8$s PARALLEL SAFE COST %5$s %6$s;
            COMMENT ON FUNCTION mdrift.%1$I(%9$s) IS %7$L;
        $sql$, f.proname, f.arguments, f.result, f.prosrc, f.procost, 'ROWS ' || f.prorows,
               f.purpose || ', by name', CASE WHEN f.proisstrict THEN 'STRICT' END, f.types);
    END LOOP;
END
$$;
