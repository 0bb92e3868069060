-- The training rows that are most like a row.

CREATE FUNCTION mdrift.neighbors(model mdrift.model, features anycompatible, k integer DEFAULT 5)
    RETURNS TABLE (rank integer, id text, malicious boolean, family text, distance real)
    AS 'MODULE_PATHNAME', 'mdrift_neighbors' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE
    COST 2000 ROWS 5;

-- This form reads the source, which may be any view, so it is not parallel safe.
CREATE FUNCTION mdrift.neighbors(name text, features anycompatible, k integer DEFAULT 5)
    RETURNS TABLE (rank integer, id text, malicious boolean, family text, distance real)
    AS 'MODULE_PATHNAME', 'mdrift_neighbors' LANGUAGE c STABLE STRICT COST 2000 ROWS 5
    SET search_path = pg_catalog, pg_temp;

CREATE FUNCTION mdrift.neighbors_query(name text) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT format('SELECT features, id::text, malicious, family FROM (%s) r WHERE labelled',
                  mdrift.source_query(s))
    FROM mdrift.registry_open($1, 'read') s JOIN pg_class c ON c.oid = s.source
    WHERE s.id_column IS NOT NULL AND has_table_privilege(c.oid, 'SELECT')
      AND has_schema_privilege(c.relnamespace, 'USAGE')
$$;

COMMENT ON FUNCTION mdrift.neighbors(mdrift.model, anycompatible, integer)
    IS 'the labels of the most similar training rows, and the distances to them';
COMMENT ON FUNCTION mdrift.neighbors(text, anycompatible, integer)
    IS 'the most similar training rows with their ids, by name';
COMMENT ON FUNCTION mdrift.neighbors_query
    IS 'internal: the query for the labelled rows of a source, or NULL if it gives the caller no ids';
