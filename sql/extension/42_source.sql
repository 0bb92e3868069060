-- A model's source: the user's table or view, and which of its columns mean what.

-- A column that has its usual name may be absent. One that was asked for may not.
CREATE FUNCTION mdrift.source_column(source regclass, wanted text, usual text) RETURNS text
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF mdrift.source_type(source, wanted) IS NOT NULL THEN
        RETURN wanted;
    ELSIF wanted IS NULL OR wanted = usual THEN
        RETURN NULL;
    END IF;
    RAISE undefined_column USING MESSAGE = format('%s has no column "%s"', source, wanted),
        HINT = 'Give the name as it is stored, without quotes. After a column is renamed, '
               'tell the model with mdrift.set_source.';
END
$$;

CREATE FUNCTION mdrift.source_type(source regclass, column_name text) RETURNS regtype
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    WITH RECURSIVE chain (type, depth) AS (
        SELECT atttypid, 0 FROM pg_attribute
        WHERE attrelid = $1 AND attname = $2 AND attnum > 0 AND NOT attisdropped
        UNION ALL
        SELECT typbasetype, depth + 1 FROM chain JOIN pg_type ON oid = type WHERE typtype = 'd')
    SELECT type FROM chain ORDER BY depth DESC LIMIT 1
$$;

CREATE FUNCTION mdrift.source_settings(source regclass, id text, features text, columns text[],
                                       malicious text, family text, seen_at text, benign text)
    RETURNS mdrift.registry_settings
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    s mdrift.registry_settings;
BEGIN
    IF NOT EXISTS (SELECT FROM pg_class WHERE oid = source AND relkind IN ('r', 'p', 'v', 'm', 'f'))
    THEN
        RAISE wrong_object_type USING MESSAGE = 'the source must be a table or a view';
    END IF;
    s.source := source;
    s.benign := benign;
    s.id_column := coalesce(
        mdrift.source_column(source, id, NULL),
        (SELECT a.attname::text FROM pg_index i
         JOIN pg_attribute a ON (a.attrelid, a.attnum) = (i.indrelid, i.indkey[0])
         WHERE i.indrelid = source AND i.indisprimary AND i.indnkeyatts = 1),
        mdrift.source_column(source, 'id', 'id'));
    s.malicious_column := mdrift.source_column(source, malicious, 'malicious');
    s.family_column := mdrift.source_column(source, family, 'family');
    s.seen_at_column := mdrift.source_column(source, seen_at, 'seen_at');
    IF columns IS NULL THEN
        s.features_column := mdrift.source_column(source, features, 'features');
    ELSIF features <> 'features' THEN
        RAISE invalid_parameter_value USING MESSAGE = 'give either features or columns, not both';
    ELSE
        SELECT array_agg(DISTINCT mdrift.source_column(source, c, NULL)) INTO s.columns
        FROM unnest(columns) c WHERE c IS NOT NULL;
    END IF;

    IF s.features_column IS NULL AND s.columns IS NULL THEN
        RAISE undefined_column USING MESSAGE = format('%s has no column of features', source),
            HINT = 'Name it with features => ''...'', or several with columns => ARRAY[...].';
    ELSIF s.columns && ARRAY[s.malicious_column, s.family_column] THEN
        RAISE invalid_parameter_value USING MESSAGE = 'a label cannot be one of the features',
            HINT = 'Leave it out of columns: new rows will not have it.';
    ELSIF mdrift.source_type(source, s.malicious_column)
          <> ALL ('{bool,int2,int4,int8,float4,float8,numeric}'::regtype[]) THEN
        RAISE datatype_mismatch USING
            MESSAGE = format('column "%s" must be a boolean, or a number that is 0 or 1',
                             malicious);
    ELSIF mdrift.source_type(source, s.seen_at_column)
          <> ALL ('{date,timestamp,timestamptz}'::regtype[]) THEN
        RAISE datatype_mismatch USING
            MESSAGE = format('column "%s" must be a date or a timestamp', seen_at),
            HINT = 'Convert it in a view, or do without it: seen_at => NULL.';
    END IF;
    RETURN s;
END
$$;

CREATE FUNCTION mdrift.source_require(s mdrift.registry_settings, need text) RETURNS void
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM pg_class WHERE oid = s.source) THEN
        RAISE undefined_table USING MESSAGE = 'the model has no source table',
            DETAIL = 'It was saved without one, or the table was temporary or has been dropped.',
            HINT = 'Give it one with mdrift.set_source.';
    ELSIF (CASE need WHEN 'id' THEN s.id_column
                     WHEN 'seen_at' THEN s.seen_at_column
                     WHEN 'malicious or family' THEN coalesce(s.malicious_column, s.family_column)
                     ELSE '' END) IS NULL THEN
        RAISE undefined_column USING MESSAGE = format('%s has no %s column', s.source, need),
            HINT = 'If it has another name, give that in the argument called so, '
                   'to mdrift.train, mdrift.set_source or mdrift.backtest.';
    END IF;
END
$$;

-- The one place that knows how a source is read. `label` is the malicious column as it is, for fit
-- to check. The bounds are literals, so that indexes, partitions and foreign servers can use them.
CREATE FUNCTION mdrift.source_query(s mdrift.registry_settings, since timestamptz DEFAULT NULL,
                                    until timestamptz DEFAULT NULL)
    RETURNS text LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    label text := 's.' || quote_ident(s.malicious_column);
    seen_at text := 's.' || quote_ident(s.seen_at_column);
    trimmed text := 'pg_catalog.btrim(s.' || quote_ident(s.family_column)
        || '::pg_catalog.text, E'' \t\n\x0b\f\r'')';
    -- postgres_fdw cannot send NULLIF, and would fetch the unlabelled rows to test them here.
    family text := coalesce('CASE WHEN ' || trimmed || ' <> '''' THEN ' || trimmed || ' END',
                            'NULL::pg_catalog.text');
BEGIN
    PERFORM mdrift.source_require(s,
                                  CASE WHEN coalesce(since, until) IS NOT NULL THEN 'seen_at' END);
    PERFORM mdrift.source_column(s.source, c, NULL)
    FROM unnest(s.columns || ARRAY[s.id_column, s.features_column, s.malicious_column,
                                   s.family_column, s.seen_at_column]) c;
    RETURN format(
        'SELECT %s AS id, %s AS seen_at, %s AS features, %s AS malicious, %s AS family, '
        '%s AS label, %s IS NOT NULL AS labelled FROM %s s%s WHERE true%s%s',
        coalesce('s.' || quote_ident(s.id_column), 'NULL::pg_catalog.text'),
        coalesce(seen_at, 'NULL::pg_catalog.timestamptz'),
        coalesce('s.' || quote_ident(s.features_column), 'COALESCE(f.*)'),
        CASE WHEN label IS NULL THEN format('%s <> %L::pg_catalog.text', family, s.benign)
             WHEN mdrift.source_type(s.source, s.malicious_column) = 'bool'::regtype
                 THEN label || '::boolean'
             ELSE format('CASE %s WHEN 0 THEN false WHEN 1 THEN true END', label) END,
        family, coalesce(label, 'NULL::boolean'), coalesce(label, family), s.source,
        (SELECT ', LATERAL (SELECT ' || string_agg('s.' || quote_ident(c), ', ') || ') f'
         FROM unnest(s.columns) c),
        ' AND ' || seen_at || ' >= ' || quote_literal(to_json(since) #>> '{}') || '::timestamptz',
        ' AND ' || seen_at || ' < ' || quote_literal(to_json(until) #>> '{}') || '::timestamptz');
END
$$;

CREATE FUNCTION mdrift.source_query(name text, since timestamptz DEFAULT NULL,
                                    until timestamptz DEFAULT NULL)
    RETURNS text LANGUAGE sql STABLE
    AS $$ SELECT mdrift.source_query(mdrift.registry_open($1, 'score'), $2, $3) $$;

CREATE FUNCTION mdrift.set_source(name text, source regclass, id text DEFAULT NULL,
                                  features text DEFAULT 'features', columns text[] DEFAULT NULL,
                                  malicious text DEFAULT 'malicious', family text DEFAULT 'family',
                                  seen_at text DEFAULT 'seen_at')
    RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    before mdrift.registry_settings := mdrift.registry_open(name, 'own');
    s mdrift.registry_settings := mdrift.source_settings(
        source, id, features, columns, malicious, family, seen_at,
        mdrift.describe(name) #>> '{options,benign}');
BEGIN
    IF before.watched THEN
        RAISE object_in_use USING MESSAGE = format('model "%s" is watching its source', name),
            HINT = 'Call mdrift.unwatch first, and mdrift.watch afterwards.';
    END IF;

    -- A dump that named a temporary table could not be restored.
    IF (SELECT relpersistence FROM pg_class WHERE oid = source) = 't' THEN
        RAISE NOTICE 'model "%" will not remember its source, which is temporary', name;
        s.source := NULL;
    END IF;
    PERFORM mdrift.registry_write(name, 'set_source', s);
END
$$;

COMMENT ON FUNCTION mdrift.source_column IS 'internal: check that a column exists';
COMMENT ON FUNCTION mdrift.source_type IS 'internal: a column''s type, below any domain';
COMMENT ON FUNCTION mdrift.source_settings IS 'internal: find and check a source''s columns';
COMMENT ON FUNCTION mdrift.source_require IS 'internal: check that a source has such a column';
COMMENT ON FUNCTION mdrift.source_query(mdrift.registry_settings, timestamptz, timestamptz)
    IS 'internal: the query that reads a source';
COMMENT ON FUNCTION mdrift.source_query(text, timestamptz, timestamptz)
    IS 'SQL for a model''s rows as id, seen_at, features, malicious, family, label and labelled';
COMMENT ON FUNCTION mdrift.set_source IS 'say which table and columns a model works on';
