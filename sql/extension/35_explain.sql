-- Why one row scores as it does.

CREATE TYPE mdrift.coordinates AS (x real, y real);

CREATE FUNCTION mdrift.explain(model mdrift.model, features anycompatible, family text DEFAULT NULL)
    RETURNS TABLE (step integer, feature text, feature_index integer, value text, expected text,
                   drift_after real, family text, action text, unseen boolean,
                   is_drift_after boolean)
    AS 'MODULE_PATHNAME', 'mdrift_explain' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 3e4 ROWS 15;
CREATE FUNCTION mdrift.counterfactual(model mdrift.model, features anycompatible,
                                      family text DEFAULT NULL)
    RETURNS TABLE (step integer, feature text, feature_index integer, value text, expected text,
                   p_after real, family_after text, action text, unseen boolean)
    AS 'MODULE_PATHNAME', 'mdrift_counterfactual' LANGUAGE c IMMUTABLE PARALLEL SAFE
    COST 1e5 ROWS 5;
CREATE FUNCTION mdrift.attribute(model mdrift.model, features anycompatible,
                                 family text DEFAULT NULL)
    RETURNS TABLE (feature text, feature_index integer, value text, contribution double precision)
    AS 'MODULE_PATHNAME', 'mdrift_attribute' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 5e5 ROWS 30;
CREATE FUNCTION mdrift.project(model mdrift.model, features anycompatible) RETURNS mdrift.coordinates
    AS 'MODULE_PATHNAME', 'mdrift_project' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 200;

COMMENT ON TYPE mdrift.coordinates IS 'the result of mdrift.project';
COMMENT ON FUNCTION mdrift.explain(mdrift.model, anycompatible, text)
    IS 'few edits after which the row no longer drifts, or else its largest differences';
COMMENT ON FUNCTION mdrift.counterfactual(mdrift.model, anycompatible, text)
    IS 'few edits that change the verdict';
COMMENT ON FUNCTION mdrift.attribute(mdrift.model, anycompatible, text)
    IS 'each feature''s part in the log odds of the verdict';
COMMENT ON FUNCTION mdrift.project(mdrift.model, anycompatible)
    IS 'two coordinates for a scatter plot';
