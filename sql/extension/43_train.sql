-- Training named models. JIT is off wherever our costs would set it off to no purpose.

CREATE FUNCTION mdrift.loop_adapts(start mdrift.model, options jsonb) RETURNS boolean
    LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT coalesce($2 ->> 'adapt', mdrift.describe($1) #>> '{options,adapt}', 'none') <> 'none'
$$;

-- `rows` is a query with the columns of source_query. Rows with a family alone reach the aggregate,
-- which refuses them as ambiguous.
CREATE FUNCTION mdrift.loop_fit(s mdrift.registry_settings, rows text, start mdrift.model,
                                options jsonb)
    RETURNS mdrift.model LANGUAGE plpgsql STABLE
    SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    model mdrift.model;
BEGIN
    PERFORM mdrift.source_require(s, 'malicious or family');
    IF s.columns IS NOT NULL AND jsonb_typeof(coalesce(options, '{}')) = 'object' THEN
        options := coalesce(options, '{}') || jsonb_build_object('columns', s.columns);
    END IF;
    EXECUTE format(
        'SELECT mdrift.%s features, %s family, $2) FROM (%s) r WHERE %s',
        CASE WHEN start IS NULL THEN 'fit(' ELSE 'refit($1,' END,
        CASE WHEN s.malicious_column IS NOT NULL THEN 'label,' END, rows,
        CASE WHEN mdrift.loop_adapts(start, options) THEN 'true'
             ELSE 'labelled OR family IS NOT NULL' END)
    INTO model USING start, options;
    IF model IS NULL THEN
        RAISE data_exception
            USING MESSAGE = format('cannot train: %s has no labelled row', s.source),
            HINT = 'Check the label columns, and since and until.';
    END IF;
    RETURN model;
END
$$;

CREATE FUNCTION mdrift.loop_objection(old mdrift.model, new mdrift.model, labels text) RETURNS text
    AS 'MODULE_PATHNAME', 'mdrift_loop_objection' LANGUAGE c STABLE STRICT;

CREATE FUNCTION mdrift.loop_refit(s mdrift.registry_settings, rows text, start mdrift.model,
                                  options jsonb, OUT model mdrift.model, OUT objection text)
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
BEGIN
    model := mdrift.loop_fit(s, rows, start, options);
    objection := mdrift.loop_objection(
        start, model, format('SELECT features, malicious, family FROM (%s) r WHERE labelled',
                             rows));
END
$$;

CREATE FUNCTION mdrift.train(name text, source regclass, id text DEFAULT NULL,
                             features text DEFAULT 'features', columns text[] DEFAULT NULL,
                             malicious text DEFAULT 'malicious', family text DEFAULT 'family',
                             seen_at text DEFAULT 'seen_at', since timestamptz DEFAULT NULL,
                             until timestamptz DEFAULT NULL, options jsonb DEFAULT NULL)
    RETURNS integer LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    s mdrift.registry_settings := mdrift.source_settings(
        source, id, features, columns, malicious, family, seen_at, options ->> 'benign');
    model mdrift.model;
BEGIN
    PERFORM mdrift.registry_create(name);
    model := mdrift.loop_fit(s, mdrift.source_query(s, since, until), NULL, options);
    PERFORM mdrift.deploy(name, mdrift.registry_add(name, model, NULL, since, until, NULL),
                          'train');
    PERFORM mdrift.set_source(name, source, id, features, columns, malicious, family, seen_at);
    RETURN 1;
END
$$;

CREATE FUNCTION mdrift.retrain(name text, options jsonb DEFAULT NULL,
                               since timestamptz DEFAULT NULL, until timestamptz DEFAULT NULL,
                               deploy boolean DEFAULT true)
    RETURNS integer LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    s mdrift.registry_settings;
    parent integer;
    model mdrift.model;
    objection text;
    added integer;
BEGIN
    PERFORM mdrift.registry_lock(name, 'versions');
    s := mdrift.registry_open(name, 'manage');
    parent := mdrift.registry_deployed(name);

    -- Labels that were left out as too old stay out. A saved version says nothing of that.
    SELECT coalesce(since, (v.entry).since) INTO since
    FROM mdrift.registry_rows(NULL::mdrift.registry_version, name, 'manage') v
    WHERE (v.entry).version <= parent AND ((v.entry).version = 1 OR (v.entry).parent IS NOT NULL)
    ORDER BY (v.entry).version DESC LIMIT 1;
    SELECT r.model, r.objection INTO model, objection
    FROM mdrift.loop_refit(s, mdrift.source_query(s, since, until), mdrift.get_model(name, parent),
                           options) r;

    PERFORM mdrift.registry_lock(name, 'deployments');
    IF deploy AND mdrift.registry_deployed(name) <> parent THEN
        objection := format('version %s was deployed while it trained',
                            mdrift.registry_deployed(name));
    END IF;
    added := mdrift.registry_add(name, model, parent, since, until, objection);
    IF objection IS NOT NULL THEN
        RAISE WARNING 'version % of model "%" is stored but not deployed: %', added, name, objection
            USING HINT = format('See mdrift.compare_versions. To use it anyway: '
                                'SELECT mdrift.deploy(%L, %s);', name, added);
    ELSIF deploy THEN
        PERFORM mdrift.deploy(name, added, 'retrain');
    END IF;
    RETURN added;
END
$$;

COMMENT ON FUNCTION mdrift.loop_adapts IS 'internal: whether a training wants unlabelled rows';
COMMENT ON FUNCTION mdrift.loop_fit IS 'internal: fit or refit on the labelled rows of a query';
COMMENT ON FUNCTION mdrift.loop_objection IS 'internal: why a new model is clearly worse, or NULL';
COMMENT ON FUNCTION mdrift.loop_refit IS 'internal: a warm start, and what the guard says of it';
COMMENT ON FUNCTION mdrift.train
    IS 'train a named model on a table''s labelled rows, and deploy it';
COMMENT ON FUNCTION mdrift.retrain
    IS 'warm-start the deployed version on the labels as they are now, and deploy it unless worse';
