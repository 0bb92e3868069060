-- Scores of the adaptation methods. Their training is reached through options.

CREATE FUNCTION mdrift.evasion(model mdrift.model, features anycompatible) RETURNS real
    AS 'MODULE_PATHNAME', 'mdrift_evasion' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 10000;
CREATE FUNCTION mdrift.behaviours(model mdrift.model, features anycompatible)
    RETURNS TABLE (behaviour text, probability real, expected boolean, family text)
    AS 'MODULE_PATHNAME', 'mdrift_behaviours' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE
    COST 1000 ROWS 10;

COMMENT ON FUNCTION mdrift.evasion(mdrift.model, anycompatible)
    IS 'higher is more like a row that was nudged just past the verdict''s boundary';
COMMENT ON FUNCTION mdrift.behaviours(mdrift.model, anycompatible)
    IS 'what the row seems to do beside what its predicted family does, the least alike first';
