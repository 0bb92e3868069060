-- Scoring one row. A cost of 100 is about a microsecond.

CREATE TYPE mdrift.prediction AS (
    predicted_malicious boolean,
    p_malicious real,
    predicted_family text,
    p_family real
);

-- drift_p is double precision so that drift_p <= 0.05 in SQL agrees with is_drift to the last bit.
CREATE TYPE mdrift.scores AS (
    predicted_malicious boolean,
    p_malicious real,
    predicted_family text,
    p_family real,
    nearest_family text,
    drift real,
    drift_p double precision,
    is_drift boolean,
    pseudo_loss real,
    credibility real,
    confidence real
);

CREATE FUNCTION mdrift.predict(model mdrift.model, features anycompatible) RETURNS mdrift.prediction
    AS 'MODULE_PATHNAME', 'mdrift_predict' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 500;
CREATE FUNCTION mdrift.score(model mdrift.model, features anycompatible) RETURNS mdrift.scores
    AS 'MODULE_PATHNAME', 'mdrift_score' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 1600;
CREATE FUNCTION mdrift.drift(model mdrift.model, features anycompatible) RETURNS real
    AS 'MODULE_PATHNAME', 'mdrift_drift' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 1300;
CREATE FUNCTION mdrift.pseudo_loss(model mdrift.model, features anycompatible) RETURNS real
    AS 'MODULE_PATHNAME', 'mdrift_pseudo_loss' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 1500;
CREATE FUNCTION mdrift.embed(model mdrift.model, features anycompatible) RETURNS real[]
    AS 'MODULE_PATHNAME', 'mdrift_embed' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 200;
CREATE FUNCTION mdrift.families(model mdrift.model, features anycompatible)
    RETURNS TABLE (family text, probability real, distance real, mad_score real)
    AS 'MODULE_PATHNAME', 'mdrift_families' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE
    COST 2000 ROWS 20;

COMMENT ON TYPE mdrift.prediction IS 'the result of mdrift.predict';
COMMENT ON TYPE mdrift.scores IS 'the result of mdrift.score';
COMMENT ON FUNCTION mdrift.predict(mdrift.model, anycompatible) IS 'the verdict and the family';
COMMENT ON FUNCTION mdrift.score(mdrift.model, anycompatible)
    IS 'the prediction with drift, pseudo-loss and conformal p-values';
COMMENT ON FUNCTION mdrift.drift(mdrift.model, anycompatible)
    IS 'higher is less like anything in training';
COMMENT ON FUNCTION mdrift.pseudo_loss(mdrift.model, anycompatible)
    IS 'higher is more worth labelling';
COMMENT ON FUNCTION mdrift.embed(mdrift.model, anycompatible) IS 'the encoder''s output';
COMMENT ON FUNCTION mdrift.families(mdrift.model, anycompatible)
    IS 'the probability of each class and the distance to it, likeliest first';
