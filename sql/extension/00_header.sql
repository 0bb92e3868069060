\echo Use "CREATE EXTENSION mdrift" to load this file. \quit

SET LOCAL search_path = pg_catalog, pg_temp;

-- The schema may have existed. Whoever could add functions to it could have them called for ours.
DO $$
BEGIN
    IF EXISTS (SELECT nspowner FROM pg_namespace WHERE nspname = 'mdrift'
               UNION SELECT proowner FROM pg_proc WHERE pronamespace = 'mdrift'::regnamespace
               EXCEPT SELECT oid FROM pg_roles WHERE rolsuper) THEN
        RAISE insufficient_privilege USING
            MESSAGE = 'schema "mdrift", or a function in it, belongs to no superuser',
            HINT = 'Drop or rename the schema. CREATE EXTENSION makes its own.';
    END IF;
END
$$;

-- A model's own rights decide who may use it; the schema only holds the functions.
GRANT USAGE ON SCHEMA mdrift TO PUBLIC;
