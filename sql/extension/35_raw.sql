-- Features from raw bytes, sequences and series. Their costs assume values of some 100 kB.

CREATE FUNCTION mdrift.byte_histogram(data bytea, n int DEFAULT 1, buckets int DEFAULT 256)
    RETURNS int[] AS 'MODULE_PATHNAME', 'mdrift_byte_histogram'
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 5000;
CREATE FUNCTION mdrift.entropy(data bytea)
    RETURNS double precision AS 'MODULE_PATHNAME', 'mdrift_entropy'
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 5000;
CREATE FUNCTION mdrift.entropy_series(data bytea, width int DEFAULT 256, step int DEFAULT 128)
    RETURNS real[] AS 'MODULE_PATHNAME', 'mdrift_entropy_series'
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 15000;
CREATE FUNCTION mdrift.compression_ratio(data bytea)
    RETURNS double precision AS 'MODULE_PATHNAME', 'mdrift_compression_ratio'
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 30000;
CREATE FUNCTION mdrift.byte_image(data bytea, width int DEFAULT 32, height int DEFAULT 32)
    RETURNS real[] AS 'MODULE_PATHNAME', 'mdrift_byte_image'
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 5000;

CREATE FUNCTION mdrift.ngrams(data bytea, n int, top int DEFAULT 10000)
    RETURNS jsonb AS 'MODULE_PATHNAME', 'mdrift_byte_ngrams'
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 100000;
CREATE FUNCTION mdrift.ngrams(data text[], n int, top int DEFAULT 10000)
    RETURNS jsonb AS 'MODULE_PATHNAME', 'mdrift_sequence_ngrams'
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 20000;
-- int[] and smallint[] arrive by implicit casts.
CREATE FUNCTION mdrift.ngrams(data bigint[], n int, top int DEFAULT 10000)
    RETURNS jsonb AS 'MODULE_PATHNAME', 'mdrift_sequence_ngrams'
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 20000;

CREATE FUNCTION mdrift.segment_means(series double precision[], segments int DEFAULT 16)
    RETURNS real[] AS 'MODULE_PATHNAME', 'mdrift_segment_means'
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 200;
CREATE FUNCTION mdrift.sax(series double precision[], segments int DEFAULT 16,
                           letters int DEFAULT 8)
    RETURNS text AS 'MODULE_PATHNAME', 'mdrift_sax'
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 400;
CREATE FUNCTION mdrift.sax_distance(a text, b text, letters int DEFAULT 8)
    RETURNS double precision AS 'MODULE_PATHNAME', 'mdrift_sax_distance'
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 10;

COMMENT ON FUNCTION mdrift.byte_histogram(bytea, int, int)
    IS 'counts of bytes, or of their n-grams in a fixed number of buckets';
COMMENT ON FUNCTION mdrift.entropy(bytea) IS 'Shannon entropy in bits a byte';
COMMENT ON FUNCTION mdrift.entropy_series(bytea, int, int) IS 'entropy in a sliding window';
COMMENT ON FUNCTION mdrift.compression_ratio(bytea)
    IS 'estimated size after Deflate, as a share of the size before';
COMMENT ON FUNCTION mdrift.byte_image(bytea, int, int) IS 'a grey image of fixed size, row by row';
COMMENT ON FUNCTION mdrift.ngrams(bytea, int, int) IS 'counts of the commonest n-grams of bytes';
COMMENT ON FUNCTION mdrift.ngrams(text[], int, int) IS 'counts of the commonest n-grams of tokens';
COMMENT ON FUNCTION mdrift.ngrams(bigint[], int, int)
    IS 'counts of the commonest n-grams of integers';
COMMENT ON FUNCTION mdrift.segment_means(double precision[], int)
    IS 'a series of any length as the means of equal segments';
COMMENT ON FUNCTION mdrift.sax(double precision[], int, int) IS 'the shape of a series as a word';
COMMENT ON FUNCTION mdrift.sax_distance(text, text, int) IS 'the distance between two SAX words';

CREATE FUNCTION mdrift.feature_importance(model mdrift.model)
    RETURNS TABLE (feature text, feature_index int, category text, is_null boolean,
                   importance real, splits int)
    AS 'MODULE_PATHNAME', 'mdrift_feature_importance'
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 100000 ROWS 500;
COMMENT ON FUNCTION mdrift.feature_importance(mdrift.model)
    IS 'each feature''s share of what the trees'' splits gained, largest first';
