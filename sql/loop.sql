-- The monthly loop from end to end. test/server has the details.
\set SHOW_CONTEXT never
CREATE SCHEMA loop;
SET search_path = loop;
CREATE VIEW generated AS
SELECT i AS id, date '2020-01-01' + 31 * (i / 300) AS seen_at,
       sin(i) + 4 * (i % 3 = 0)::int AS x, cos(3 * i) AS y, i % 3 = 0 AS malicious
FROM generate_series(0, 599) i;
CREATE TABLE samples (LIKE generated, PRIMARY KEY (id));
INSERT INTO samples SELECT * FROM generated WHERE id < 300;

SELECT mdrift.train('loop', 'samples', columns => '{x,y}',
                    options => '{"method": "trees", "trees": 10, "tree_columns": 1}');
SELECT mdrift.watch('loop');
INSERT INTO samples SELECT id, seen_at, x, y FROM generated WHERE id >= 300;
INSERT INTO samples VALUES (600, '2020-02-01', 'NaN', 0);
SELECT id, error FROM samples_scores WHERE error IS NOT NULL;

UPDATE samples SET malicious = g.malicious
FROM mdrift.pick(NULL::int, 'loop', 30, since => '2020-02-01', audit => 20) JOIN generated g USING (id)
WHERE samples.id = g.id;
SELECT mdrift.retrain('loop');
SELECT mdrift.rescore('loop', since => '2020-02-01');
SELECT rows, unscored_rows, model_versions, labels, judged_on, judged_rows, f1 > 0.7 AS good
FROM samples_scores_monthly;
SELECT count(*) < 60 AS few FROM mdrift.compare_versions('loop', 1, 2);

SET client_min_messages = warning;
SELECT rows, tp + fn AS malware, f1 > 0.8 AS good, labels
FROM mdrift.backtest('generated', '2020-02-01', 10, columns => '{x,y}',
                     options => '{"method": "trees", "trees": 10, "tree_columns": 1}');

DROP SCHEMA loop CASCADE;
SELECT mdrift.retrain('loop');
SELECT mdrift.drop_model('loop');
