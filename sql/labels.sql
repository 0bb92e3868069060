-- What the label columns mean.
\set SHOW_CONTEXT never
\set small '''{"method": "trees", "trees": 2}'''

CREATE TEMP TABLE labelled (features int[], malicious boolean, family text);
INSERT INTO labelled VALUES
    ('{1,0,0}', false, NULL), ('{2,0,0}', false, 'ignored'), ('{0,1,0}', true, 'a'),
    ('{0,2,0}', true, ' a '), ('{0,0,1}', true, 'b'), ('{0,0,2}', true, NULL),
    ('{0,0,3}', true, ''), ('{9,9,9}', NULL, NULL), (NULL, true, 'featureless');

SELECT mdrift.describe(mdrift.fit(features, malicious, family, :small)) -> 'classes' AS classes
FROM labelled;

SELECT mdrift.fit(features, NULL::boolean, family) FROM labelled;
SELECT mdrift.fit(features, -1, family) FROM labelled;
SELECT mdrift.fit(features, malicious, family) FROM labelled WHERE malicious;
SELECT mdrift.fit(features, malicious, family) FROM labelled WHERE NOT malicious;
SELECT mdrift.fit(features, family) FROM labelled WHERE family = 'b';
SELECT mdrift.fit(features, malicious, family) FROM labelled WHERE malicious IS NULL;
SELECT mdrift.fit(features, malicious, '{"method": "hcc"}') FROM labelled;
