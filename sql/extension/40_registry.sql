-- Named models: where they are stored, their versions and deployments, and who may use them.
--
-- A model NAME is three ordinary tables that its owner owns: NAME$settings, NAME$versions and
-- NAME$deployments. So pg_dump, replicas, DROP ROLE and REASSIGN OWNED treat it as any other data.
-- They are typed tables, which lets an upgrade change them all with ALTER TYPE ... CASCADE.
-- src/pg/loop/registry.c knows their columns by position.

CREATE SCHEMA mdrift_store;
GRANT USAGE, CREATE ON SCHEMA mdrift_store TO PUBLIC;
COMMENT ON SCHEMA mdrift_store
    IS 'the tables of named models; CREATE on it is the right to add one';

-- Columns are known by name, since their numbers change in a restore.
CREATE TYPE mdrift.registry_settings AS (
    only_row boolean,
    source regclass,
    id_column text,
    features_column text,
    columns text[],
    malicious_column text,
    family_column text,
    seen_at_column text,
    benign text,
    scores_table regclass,
    watched boolean
);

CREATE TYPE mdrift.registry_version AS (
    version integer,
    created_at timestamptz,
    created_by text,
    parent integer,
    since timestamptz,
    until timestamptz,
    note text,
    description jsonb,
    model mdrift.model
);

-- The last entry says which version is deployed.
CREATE TYPE mdrift.registry_deployment AS (
    number integer,
    version integer,
    deployed_at timestamptz,
    deployed_by text,
    reason text
);

CREATE FUNCTION mdrift.registry_rows(part anyelement)
    RETURNS TABLE (name text, owner regrole, entry anyelement)
    AS 'MODULE_PATHNAME', 'mdrift_registry_rows' LANGUAGE c STABLE PARALLEL SAFE ROWS 10;
CREATE FUNCTION mdrift.registry_rows(part anyelement, model text, privilege text)
    RETURNS TABLE (name text, owner regrole, entry anyelement)
    AS 'MODULE_PATHNAME', 'mdrift_registry_rows' LANGUAGE c STABLE PARALLEL SAFE ROWS 10;

CREATE FUNCTION mdrift.registry_open(name text, privilege text) RETURNS mdrift.registry_settings
    LANGUAGE sql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
    AS 'SELECT entry FROM mdrift.registry_rows(NULL::mdrift.registry_settings, $1, $2)';

CREATE FUNCTION mdrift.registry_deployed(name text) RETURNS integer
    AS 'MODULE_PATHNAME', 'mdrift_registry_deployed' LANGUAGE c STABLE STRICT PARALLEL SAFE;

CREATE FUNCTION mdrift.registry_write(name text, action text, entry anyelement,
                                      number integer DEFAULT NULL)
    RETURNS integer AS 'MODULE_PATHNAME', 'mdrift_registry_write' LANGUAGE c;

CREATE FUNCTION mdrift.registry_table(name text, part text) RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
    AS $$ SELECT format('mdrift_store.%I', $1 || '$' || $2) $$;

CREATE FUNCTION mdrift.registry_create(name text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF coalesce(octet_length(name), 0) NOT BETWEEN 1 AND 47 THEN
        RAISE invalid_name USING MESSAGE = 'the name of a model must have 1 to 47 bytes';
    END IF;
    EXECUTE format($sql$
        CREATE TABLE %1$s OF mdrift.registry_settings (
            only_row PRIMARY KEY DEFAULT true CHECK (only_row), watched NOT NULL DEFAULT false);
        CREATE TABLE %2$s OF mdrift.registry_version (
            version PRIMARY KEY, created_at DEFAULT clock_timestamp(),
            created_by DEFAULT current_user, model NOT NULL);
        CREATE TABLE %3$s OF mdrift.registry_deployment (
            number PRIMARY KEY, version NOT NULL, deployed_at DEFAULT clock_timestamp(),
            deployed_by DEFAULT current_user);
        INSERT INTO %1$s DEFAULT VALUES;
    $sql$, mdrift.registry_table(name, 'settings'), mdrift.registry_table(name, 'versions'),
           mdrift.registry_table(name, 'deployments'));
EXCEPTION WHEN duplicate_table OR duplicate_object OR unique_violation THEN
    RAISE duplicate_object USING MESSAGE = format('model "%s" already exists', name),
        HINT = 'Add a version with mdrift.retrain, or remove it with mdrift.drop_model.';
END
$$;

-- Whoever adds or removes versions takes the first lock, and whoever deploys the second. Neither
-- blocks scoring, and a rollback need not wait for a training.
CREATE FUNCTION mdrift.registry_lock(name text, part text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM mdrift.registry_open(name, 'manage');
    IF part = 'versions' THEN
        EXECUTE format('LOCK %s IN SHARE UPDATE EXCLUSIVE MODE', mdrift.registry_table(name, part));
    ELSE
        PERFORM mdrift.registry_write(name, 'lock', NULL::mdrift.registry_settings);
    END IF;
END
$$;

CREATE FUNCTION mdrift.registry_add(name text, model mdrift.model, parent integer,
                                    since timestamptz, until timestamptz, note text)
    RETURNS integer LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM mdrift.registry_lock(name, 'versions');
    RETURN mdrift.registry_write(name, 'add',
                                 (NULL, NULL, NULL, parent, since, until, note,
                                  mdrift.describe(model), model)::mdrift.registry_version);
END
$$;

CREATE FUNCTION mdrift.get_model(name text) RETURNS mdrift.model
    AS 'MODULE_PATHNAME', 'mdrift_get_model' LANGUAGE c STABLE STRICT PARALLEL SAFE;
CREATE FUNCTION mdrift.get_model(name text, version integer) RETURNS mdrift.model
    AS 'MODULE_PATHNAME', 'mdrift_get_model' LANGUAGE c STABLE STRICT PARALLEL SAFE;

CREATE FUNCTION mdrift.deploy(name text, version integer, reason text DEFAULT NULL) RETURNS integer
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM mdrift.registry_lock(name, 'deployments');
    IF mdrift.get_model(name, version) IS NULL THEN
        RAISE null_value_not_allowed USING MESSAGE = 'the version to deploy is NULL';
    END IF;
    PERFORM mdrift.registry_write(name, 'deploy',
                                  (NULL, version, NULL, NULL, reason)::mdrift.registry_deployment);

    -- This fails a prune whose snapshot does not see the deployment.
    PERFORM mdrift.registry_write(name, 'touch', NULL::mdrift.registry_settings);
    RETURN version;
END
$$;

CREATE FUNCTION mdrift.save(name text, model mdrift.model, deploy boolean DEFAULT true,
                            note text DEFAULT NULL)
    RETURNS integer LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    added integer;
BEGIN
    IF model IS NULL THEN
        RAISE null_value_not_allowed USING MESSAGE = 'the model to save is NULL',
            HINT = 'mdrift.fit returns NULL when it is given no row.';
    END IF;
    IF name IS NULL OR to_regclass(mdrift.registry_table(name, 'settings')) IS NULL THEN
        PERFORM mdrift.registry_create(name);
    END IF;
    added := mdrift.registry_add(name, model, NULL, NULL, NULL, note);
    IF deploy OR added = 1 THEN
        PERFORM mdrift.deploy(name, added, 'save');
    END IF;
    RETURN added;
END
$$;

-- The newest version always stays, so no number is ever used twice.
CREATE FUNCTION mdrift.prune(name text, keep integer) RETURNS integer
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF keep IS NULL OR keep < 1 THEN
        RAISE invalid_parameter_value USING MESSAGE = 'keep must be at least 1',
            HINT = 'mdrift.drop_model removes all versions.';
    END IF;
    PERFORM mdrift.registry_lock(name, 'versions');
    PERFORM mdrift.registry_lock(name, 'deployments');
    RETURN mdrift.registry_write(
        name, 'prune',
        (NULL, mdrift.registry_deployed(name), NULL, NULL, NULL)::mdrift.registry_deployment, keep);
END
$$;

CREATE FUNCTION mdrift.drop_model(name text, if_exists boolean DEFAULT false) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF if_exists AND to_regclass(mdrift.registry_table(name, 'settings')) IS NULL THEN
        RETURN;
    END IF;
    PERFORM mdrift.registry_open(name, 'own');
    PERFORM mdrift.registry_lock(name, 'versions');
    PERFORM mdrift.unwatch(name);
    EXECUTE format('DROP TABLE %s, %s, %s', mdrift.registry_table(name, 'deployments'),
                   mdrift.registry_table(name, 'versions'),
                   mdrift.registry_table(name, 'settings'));
END
$$;

-- Each privilege includes those before it. A manager cannot write who did what and when.
CREATE FUNCTION mdrift.registry_privileges(name text, role text, privilege text, granting boolean)
    RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    wanted integer := array_position('{score,read,manage}'::text[], lower(privilege));
    statement text;
BEGIN
    PERFORM mdrift.registry_open(name, 'own');
    IF wanted IS NULL OR role IS NULL THEN
        RAISE invalid_parameter_value
            USING MESSAGE = 'give a role, and the privilege "score", "read" or "manage"';
    END IF;
    FOR statement IN
        SELECT format(CASE WHEN granting THEN 'GRANT %s ON %s TO %s'
                           ELSE 'REVOKE %s ON %s FROM %s' END,
                      p.what, mdrift.registry_table(name, p.part),
                      CASE WHEN lower(role) = 'public' THEN 'PUBLIC' ELSE quote_ident(role) END)
        FROM (VALUES (1, 'settings', 'SELECT'),
                     (1, 'deployments', 'SELECT'),
                     (2, 'versions', 'SELECT'),
                     (3, 'deployments', 'INSERT (number, version, reason)'),
                     (3, 'versions', 'DELETE, UPDATE (note), '
                         'INSERT (version, parent, since, until, note, description, model)'))
             AS p (level, part, what)
        WHERE CASE WHEN granting THEN p.level <= wanted ELSE p.level >= wanted END
    LOOP
        EXECUTE statement;
    END LOOP;
END
$$;

CREATE FUNCTION mdrift.grant_model(name text, role text, privilege text DEFAULT 'score')
    RETURNS void LANGUAGE sql AS 'SELECT mdrift.registry_privileges($1, $2, $3, true)';
CREATE FUNCTION mdrift.revoke_model(name text, role text, privilege text DEFAULT 'score')
    RETURNS void LANGUAGE sql AS 'SELECT mdrift.registry_privileges($1, $2, $3, false)';

CREATE VIEW mdrift.deployments AS
SELECT name, (entry).* FROM mdrift.registry_rows(NULL::mdrift.registry_deployment);

-- Unlike registry_deployed, this cannot fail, so one damaged model does not hide the others.
CREATE VIEW mdrift.registry_latest AS
SELECT DISTINCT ON (name) name, version FROM mdrift.deployments ORDER BY name, number DESC;

CREATE VIEW mdrift.model_versions AS
SELECT name, (entry).version, (entry).version = l.version AS deployed,
       (entry).created_at, (entry).created_by, (entry).parent, (entry).since, (entry).until,
       (entry).description ->> 'method' AS method,
       ((entry).description #> '{sizes,rows}')::bigint AS labels,
       (entry).note, (entry).description -> 'options' AS options
FROM mdrift.registry_rows(NULL::mdrift.registry_version)
LEFT JOIN mdrift.registry_latest l USING (name);

CREATE VIEW mdrift.models AS
SELECT name, owner, l.version AS deployed_version, (entry).source,
       (entry).id_column, (entry).features_column, (entry).columns, (entry).malicious_column,
       (entry).family_column, (entry).seen_at_column, (entry).scores_table, (entry).watched
FROM mdrift.registry_rows(NULL::mdrift.registry_settings)
LEFT JOIN mdrift.registry_latest l USING (name);

GRANT SELECT ON mdrift.models, mdrift.model_versions, mdrift.deployments TO PUBLIC;

COMMENT ON TYPE mdrift.registry_settings IS 'internal: a named model''s source and watch';
COMMENT ON TYPE mdrift.registry_version IS 'internal: a version of a named model';
COMMENT ON TYPE mdrift.registry_deployment IS 'internal: an entry of a named model''s log';
COMMENT ON FUNCTION mdrift.registry_rows(anyelement)
    IS 'internal: one table''s rows for all models that the caller may use, without the models';
COMMENT ON FUNCTION mdrift.registry_rows(anyelement, text, text)
    IS 'internal: the same for one model, on which the caller must have the privilege';
COMMENT ON FUNCTION mdrift.registry_open IS 'internal: check a privilege, and return the settings';
COMMENT ON FUNCTION mdrift.registry_deployed IS 'internal: the number of the deployed version';
COMMENT ON FUNCTION mdrift.registry_write IS 'internal: change a model''s tables, as their owner';
COMMENT ON VIEW mdrift.registry_latest IS 'internal: the deployed version of each model';
COMMENT ON FUNCTION mdrift.registry_table IS 'internal: the quoted name of a model''s table';
COMMENT ON FUNCTION mdrift.registry_create IS 'internal: create a model''s tables';
COMMENT ON FUNCTION mdrift.registry_lock IS 'internal: wait for others who change a model';
COMMENT ON FUNCTION mdrift.registry_add IS 'internal: store a version';
COMMENT ON FUNCTION mdrift.registry_privileges IS 'internal: grant or revoke';
COMMENT ON FUNCTION mdrift.get_model(text) IS 'the deployed version as a value';
COMMENT ON FUNCTION mdrift.get_model(text, integer) IS 'a version as a value';
COMMENT ON FUNCTION mdrift.deploy IS 'make a version the one that the name stands for';
COMMENT ON FUNCTION mdrift.save IS 'store a model value as the next version of a name';
COMMENT ON FUNCTION mdrift.prune IS 'remove all but the newest versions and the deployed one';
COMMENT ON FUNCTION mdrift.drop_model IS 'remove a model with all its versions';
COMMENT ON FUNCTION mdrift.grant_model IS 'let a role score with, read or manage a model';
COMMENT ON FUNCTION mdrift.revoke_model IS 'take away a privilege, and those that include it';
COMMENT ON VIEW mdrift.models IS 'the models that you may use, with their tables and columns';
COMMENT ON VIEW mdrift.model_versions IS 'how each version was trained';
COMMENT ON VIEW mdrift.deployments IS 'who deployed what and when';
