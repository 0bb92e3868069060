-- Three views of a watched model for a BI tool, and the rights of the role that reads them.
--
--   psql -v model=android -v role=charts -f bi/views.sql
--
-- Run it as the owner of the model and its source. The views go into the current schema.
\set ON_ERROR_STOP on
BEGIN;

CREATE VIEW drift_timeline AS SELECT * FROM mdrift.timeline(:'model', 'month');
CREATE VIEW drift_families AS SELECT * FROM mdrift.drift_by_family(:'model', 'month');

-- Stored, because it reads every row's features, which the role may not. Refresh it now and then.
CREATE MATERIALIZED VIEW drift_features AS SELECT * FROM mdrift.moved_features(:'model', 'month');

GRANT SELECT ON drift_timeline, drift_families, drift_features TO :"role";

-- Functions run with their caller's rights, even in a view.
SELECT mdrift.grant_model(:'model', :'role', 'score');
SELECT format('GRANT SELECT ON %s TO %I', scores_table, :'role'),
       format('GRANT SELECT (%s) ON %s TO %I',
              concat_ws(', ', quote_ident(id_column), quote_ident(seen_at_column)), source, :'role')
FROM mdrift.models WHERE name = :'model' \gexec

COMMIT;
