-- Scoring a source as it changes, into a table that the source's owner owns.

CREATE FUNCTION mdrift.loop_follow() RETURNS trigger
    AS 'MODULE_PATHNAME', 'mdrift_loop_follow' LANGUAGE c;
CREATE FUNCTION mdrift.loop_rescore(name text, query text) RETURNS bigint
    AS 'MODULE_PATHNAME', 'mdrift_loop_rescore' LANGUAGE c STRICT
    SET search_path = pg_catalog, pg_temp SET jit = off;

CREATE FUNCTION mdrift.loop_trigger(name text, relation regclass, purpose text, events text,
                                    clauses text, fires text)
    RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    EXECUTE format($sql$
        CREATE OR REPLACE TRIGGER %1$I AFTER %2$s ON %3$s %4$s
            EXECUTE FUNCTION mdrift.loop_follow(%5$L);
        ALTER TABLE %3$s ENABLE %6$s TRIGGER %1$I;
    $sql$, 'mdrift_' || name || '_' || purpose, events, relation, clauses, name, fires);
END
$$;

-- A partitioned table's statement triggers miss whatever goes straight into a partition, and a
-- partition's miss whatever comes through its parent. Row triggers see both, and new partitions
-- inherit them.
CREATE FUNCTION mdrift.loop_add_triggers(name text, source regclass) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    by_row boolean := EXISTS (SELECT FROM pg_partition_tree(source));
BEGIN
    PERFORM mdrift.loop_trigger(name, source, 'row', 'INSERT OR UPDATE OR DELETE', 'FOR EACH ROW',
                                CASE WHEN by_row THEN 'ALWAYS' ELSE 'REPLICA' END);
    PERFORM mdrift.loop_trigger(name, source, t.event, t.event, 'REFERENCING ' || t.tables, '')
    FROM (VALUES ('insert', 'NEW TABLE added'),
                 ('update', 'OLD TABLE removed NEW TABLE added'),
                 ('delete', 'OLD TABLE removed')) t (event, tables)
    WHERE NOT by_row;
    PERFORM mdrift.loop_trigger(name, c.oid, 'truncate', 'TRUNCATE', '', 'ALWAYS')
    FROM pg_class c
    WHERE c.oid = source
       OR c.relkind = 'r' AND c.oid IN (SELECT relid FROM pg_partition_tree(source));
END
$$;

-- Our triggers, whose only argument is their model's name.
CREATE VIEW mdrift.loop_triggers AS
SELECT convert_from(substr(tgargs, 1, length(tgargs) - 1), getdatabaseencoding()) AS name,
       tgrelid::regclass AS relation, tgname AS trigger, tgparentid <> 0 AS inherited
FROM pg_trigger
WHERE tgfoid = 'mdrift.loop_follow'::regproc AND tgnargs = 1
OFFSET 0;
GRANT SELECT ON mdrift.loop_triggers TO PUBLIC;

CREATE FUNCTION mdrift.loop_create_scores(s mdrift.registry_settings, scores text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    EXECUTE format($sql$
        CREATE TABLE %1$s (
            id %2$s PRIMARY KEY, scored_at timestamptz NOT NULL, model_version integer,
            LIKE mdrift.scores, drift_alpha double precision, error text, vector_key bigint,
            first_scored_at timestamptz, first_version integer, first_malicious boolean,
            first_labelled boolean, first_family text, audit boolean NOT NULL DEFAULT false);
        COMMENT ON TABLE %1$s IS %3$L;
    $sql$, scores,
    (SELECT format_type(atttypid, atttypmod)
            || coalesce(' COLLATE ' || nullif(attcollation, 0)::regcollation, '')
     FROM pg_attribute WHERE attrelid = s.source AND attname = s.id_column),
    format('mdrift''s score for each row of %s', s.source));
END
$$;

CREATE FUNCTION mdrift.loop_seal(name text) RETURNS text
    AS 'MODULE_PATHNAME', 'mdrift_loop_seal' LANGUAGE c STRICT;

CREATE FUNCTION mdrift.rescore(name text, since timestamptz DEFAULT NULL,
                               until timestamptz DEFAULT NULL)
    RETURNS bigint LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    s mdrift.registry_settings := mdrift.registry_open(name, 'manage');
    rows text := mdrift.source_query(s, since, until);
BEGIN
    IF s.scores_table IS NULL THEN
        RAISE object_not_in_prerequisite_state
            USING MESSAGE = format('model "%s" has no scores table', name),
                  HINT = 'mdrift.watch creates one.';
    END IF;

    -- The source first, as TRUNCATE does. Two rescorings could deadlock, so they take turns.
    EXECUTE format('SELECT FROM %s LIMIT 0; LOCK %s IN SHARE UPDATE EXCLUSIVE MODE',
                   s.source, s.scores_table);
    RETURN mdrift.loop_rescore(name, format(
        'SELECT r.features, r.id, r.labelled, c.scored_at, c.model_version, c.vector_key '
        'FROM (%s) r LEFT JOIN %s c ON c.id = r.id', rows, s.scores_table));
END
$$;

CREATE FUNCTION mdrift.loop_require_watchable(s mdrift.registry_settings) RETURNS void
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    kind "char" := (SELECT relkind FROM pg_class WHERE oid = s.source);
BEGIN
    PERFORM mdrift.source_require(s, 'id');
    IF kind NOT IN ('r', 'p') THEN
        RAISE wrong_object_type USING MESSAGE = format('cannot watch %s: it is no table', s.source),
            HINT = 'Save the model under another name, and give that the underlying table with '
                   'mdrift.set_source. Watch a foreign table on its own server.';
    ELSIF NOT pg_has_role((SELECT relowner FROM pg_class WHERE oid = s.source), 'USAGE') THEN
        RAISE insufficient_privilege
            USING MESSAGE = format('must be owner of table %s to watch it', s.source);

    -- A partitioned table's unique keys must include what it is partitioned by.
    ELSIF NOT EXISTS (
        SELECT FROM pg_index i
        JOIN pg_attribute a ON (a.attrelid, a.attnum) = (i.indrelid, i.indkey[0])
        WHERE i.indrelid = s.source AND a.attname = s.id_column AND i.indpred IS NULL
          AND (i.indisunique AND i.indnkeyatts = 1
               OR EXISTS (SELECT FROM pg_partition_tree(s.source))))
    THEN
        RAISE object_not_in_prerequisite_state
            USING MESSAGE = format('cannot watch %s: column "%s" needs an index', s.source,
                                   s.id_column),
                  HINT = format('CREATE %sINDEX ON %s (%I);', CASE kind WHEN 'r' THEN 'UNIQUE ' END,
                                s.source, s.id_column);
    END IF;
END
$$;

CREATE FUNCTION mdrift.watch(name text, scores_table text DEFAULT NULL, timezone text DEFAULT NULL,
                             backfill boolean DEFAULT true)
    RETURNS regclass LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    s mdrift.registry_settings := mdrift.registry_open(name, 'manage');
    source pg_class := (SELECT c FROM pg_class c WHERE c.oid = s.source);
    parts text[] := parse_ident(coalesce(scores_table, s.scores_table::text,
                                         quote_ident(source.relname || '_scores')));
    schema text := coalesce(quote_ident(parts[cardinality(parts) - 1]),
                            source.relnamespace::regnamespace::text);
    base text := parts[cardinality(parts)];
    scores text;
    monthly text;
    seal text;
    old_seal text;
BEGIN
    PERFORM mdrift.loop_require_watchable(s);
    scores := format('%s.%I', schema, base);
    monthly := format('%s.%I', schema, base || '_monthly');
    IF octet_length(base) > 55 OR schema LIKE 'pg\_temp%' THEN
        RAISE invalid_name USING HINT = 'Choose another with scores_table => ''...''.',
            MESSAGE = 'a scores table cannot be temporary, or have a name of more than 55 bytes';
    ELSIF backfill AND current_setting('transaction_isolation') NOT LIKE 'read %' THEN
        RAISE invalid_transaction_state USING MESSAGE = 'mdrift.watch needs READ COMMITTED',
            DETAIL = 'It would miss the rows that arrived since this transaction began.';
    END IF;

    PERFORM mdrift.loop_add_triggers(name, s.source);
    PERFORM mdrift.registry_lock(name, 'deployments');
    s := mdrift.registry_open(name, 'manage');

    -- A seal's first 32 characters stand for the model, and the rest for its columns.
    seal := mdrift.loop_seal(name);
    old_seal := (SELECT min(conname) FROM pg_constraint
                 WHERE conrelid = s.scores_table AND conrelid = to_regclass(scores)
                   AND starts_with(conname, left(seal, 32)));
    IF old_seal IS NULL THEN
        IF coalesce(to_regclass(scores), to_regclass(monthly)) IS NOT NULL THEN
            RAISE duplicate_table USING
                MESSAGE = format('%s already exists, and is not this model''s',
                                 coalesce(to_regclass(scores), to_regclass(monthly))),
                HINT = 'Drop it, or choose another name with scores_table => ''...''.';
        END IF;
        PERFORM mdrift.loop_create_scores(s, scores);
        EXECUTE format('ALTER TABLE %s ADD CONSTRAINT %I CHECK (true)', scores, seal);
    ELSIF old_seal <> seal THEN
        EXECUTE format('ALTER TABLE %s RENAME CONSTRAINT %I TO %I', scores, old_seal, seal);
    END IF;
    s.scores_table := scores::regclass;
    EXECUTE format($sql$
        CREATE OR REPLACE VIEW %1$s AS %2$s;
        COMMENT ON VIEW %1$s IS %3$L;
        ALTER VIEW %1$s OWNER TO %5$s;
        ALTER TABLE %4$s OWNER TO %5$s;
    $sql$, monthly, mdrift.loop_monthly_query(s, coalesce(timezone, current_setting('TimeZone'))),
           format('drift, labels and accuracy of %s by month', s.source), scores,
           source.relowner::regrole);
    PERFORM mdrift.registry_write(name, 'watch', s);
    IF backfill THEN
        PERFORM mdrift.rescore(name);
    END IF;
    RETURN s.scores_table;
END
$$;

CREATE FUNCTION mdrift.unwatch(name text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    s mdrift.registry_settings := mdrift.registry_open(name, 'manage');
    t record;
BEGIN
    -- A detached partition keeps its TRUNCATE trigger, which does nothing there.
    FOR t IN
        SELECT l.trigger, l.relation
        FROM mdrift.loop_triggers l JOIN pg_class c ON c.oid = l.relation
        WHERE l.name = unwatch.name AND NOT l.inherited
          AND (l.relation = s.source OR pg_has_role(c.relowner, 'USAGE'))
        ORDER BY l.relation <> s.source
    LOOP
        EXECUTE format('DROP TRIGGER %I ON %s', t.trigger, t.relation);
    END LOOP;
    PERFORM mdrift.registry_write(name, 'unwatch', s);
END
$$;

CREATE FUNCTION mdrift.loop_forget_dropped() RETURNS event_trigger
    AS 'MODULE_PATHNAME', 'mdrift_loop_forget_dropped' LANGUAGE c;
CREATE EVENT TRIGGER mdrift_forget_dropped ON sql_drop
    EXECUTE FUNCTION mdrift.loop_forget_dropped();

CREATE FUNCTION mdrift.loop_adopt_partitions() RETURNS event_trigger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    -- This runs for every new table, also for roles that may not use the schema mdrift.
    IF NOT has_schema_privilege('mdrift', 'USAGE') THEN
        RETURN;
    END IF;
    PERFORM mdrift.loop_trigger(t.name, t.relation, 'truncate', 'TRUNCATE', '', 'ALWAYS')
    FROM pg_event_trigger_ddl_commands() d
    JOIN pg_class c ON c.oid = d.objid AND c.relispartition
    JOIN mdrift.loop_triggers t ON t.relation = c.oid AND t.inherited
    WHERE d.command_tag = 'CREATE TABLE';
END
$$;
CREATE EVENT TRIGGER mdrift_adopt_partitions ON ddl_command_end WHEN TAG IN ('CREATE TABLE')
    EXECUTE FUNCTION mdrift.loop_adopt_partitions();

COMMENT ON FUNCTION mdrift.loop_follow IS 'internal: the trigger of a watched table';
COMMENT ON FUNCTION mdrift.loop_rescore
    IS 'internal: score the rows of a query into a scores table';
COMMENT ON FUNCTION mdrift.loop_trigger IS 'internal: create one trigger';
COMMENT ON FUNCTION mdrift.loop_add_triggers IS 'internal: create a watch''s triggers';
COMMENT ON VIEW mdrift.loop_triggers IS 'internal: the triggers of all watches';
COMMENT ON FUNCTION mdrift.loop_create_scores IS 'internal: create a scores table';
COMMENT ON FUNCTION mdrift.loop_seal IS 'internal: the constraint that marks a model''s scores table';
COMMENT ON FUNCTION mdrift.loop_require_watchable IS 'internal: check that a source can be watched';
COMMENT ON FUNCTION mdrift.loop_forget_dropped IS 'internal: event trigger function';
COMMENT ON FUNCTION mdrift.loop_adopt_partitions IS 'internal: event trigger function';
COMMENT ON EVENT TRIGGER mdrift_forget_dropped IS 'makes models forget tables that are dropped';
COMMENT ON EVENT TRIGGER mdrift_adopt_partitions
    IS 'makes scores follow the truncation of a watched table''s new partitions';
COMMENT ON FUNCTION mdrift.watch
    IS 'score a model''s source, and whatever arrives in it, into a table with a monthly view';
COMMENT ON FUNCTION mdrift.unwatch IS 'stop scoring new rows; the scores stay';
COMMENT ON FUNCTION mdrift.rescore IS 'bring the scores up to the deployed version';
