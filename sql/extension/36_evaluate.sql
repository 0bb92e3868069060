-- Combining and measuring predictions.

CREATE FUNCTION mdrift.geometric_mean_step(point, double precision) RETURNS point
    AS 'MODULE_PATHNAME', 'mdrift_geometric_mean_step' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION mdrift.geometric_mean_step(point, double precision, double precision) RETURNS point
    AS 'MODULE_PATHNAME', 'mdrift_geometric_mean_step' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION mdrift.geometric_mean_final(point) RETURNS double precision
    AS 'MODULE_PATHNAME', 'mdrift_geometric_mean_final' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;

CREATE AGGREGATE mdrift.geometric_mean(value double precision) (
    SFUNC = mdrift.geometric_mean_step, STYPE = point, INITCOND = '(0,0)',
    COMBINEFUNC = pg_catalog.point_add, FINALFUNC = mdrift.geometric_mean_final, PARALLEL = SAFE);
CREATE AGGREGATE mdrift.geometric_mean(value double precision, weight double precision) (
    SFUNC = mdrift.geometric_mean_step, STYPE = point, INITCOND = '(0,0)',
    COMBINEFUNC = pg_catalog.point_add, FINALFUNC = mdrift.geometric_mean_final, PARALLEL = SAFE);

COMMENT ON FUNCTION mdrift.geometric_mean_step(point, double precision)
    IS 'aggregate transition function';
COMMENT ON FUNCTION mdrift.geometric_mean_step(point, double precision, double precision)
    IS 'aggregate transition function';
COMMENT ON FUNCTION mdrift.geometric_mean_final(point) IS 'aggregate final function';
COMMENT ON AGGREGATE mdrift.geometric_mean(double precision) IS 'the geometric mean';
COMMENT ON AGGREGATE mdrift.geometric_mean(double precision, double precision)
    IS 'the weighted geometric mean';

CREATE TYPE mdrift.evaluation AS (
    rows bigint,
    accuracy double precision,
    precision double precision,
    recall double precision,
    f1 double precision,
    log_loss double precision,
    auroc double precision,
    true_positives bigint,
    false_positives bigint,
    false_negatives bigint,
    true_negatives bigint,
    confusion jsonb
);
COMMENT ON TYPE mdrift.evaluation IS 'the result of mdrift.evaluate';

CREATE FUNCTION mdrift.evaluate_final(internal) RETURNS mdrift.evaluation
    AS 'MODULE_PATHNAME', 'mdrift_evaluate_final' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION mdrift.evaluate_final(internal) IS 'aggregate final function';

DO $$
DECLARE
    form record;
BEGIN
    FOR form IN
        SELECT *
        FROM (VALUES ('truth boolean, score double precision', 'verdict',
                      'measure scores, cut at 0.5, against the truth'),
                     ('truth boolean, score double precision, predicted boolean', 'verdict',
                      'measure scores and verdicts against the truth'),
                     ('truth text, predicted text', 'family',
                      'measure predicted classes against the truth'),
                     ('truth text, probabilities jsonb', 'probabilities',
                      'measure the probabilities of classes against the truth'))
             AS f (arguments, symbol, purpose)
    LOOP
        EXECUTE format($sql$
            CREATE FUNCTION mdrift.evaluate_step(internal, %1$s) RETURNS internal
                AS 'MODULE_PATHNAME', %2$L LANGUAGE c IMMUTABLE PARALLEL SAFE COST 10;
            CREATE AGGREGATE mdrift.evaluate(%1$s) (
                SFUNC = mdrift.evaluate_step, STYPE = internal,
                FINALFUNC = mdrift.evaluate_final, PARALLEL = SAFE);
            COMMENT ON FUNCTION mdrift.evaluate_step(internal, %1$s)
                IS 'aggregate transition function';
            COMMENT ON AGGREGATE mdrift.evaluate(%1$s) IS %3$L;
        $sql$, form.arguments, 'mdrift_evaluate_' || form.symbol, form.purpose);
    END LOOP;
END
$$;
