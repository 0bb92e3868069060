-- The HTML report. All text from tables passes through report_text; nothing else is quoted.

CREATE FUNCTION mdrift.report_text(content text) RETURNS text
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
    SELECT replace(replace(replace(replace($1, '&', '&amp;'), '<', '&lt;'), '>', '&gt;'),
                   '"', '&quot;')
$$;

CREATE FUNCTION mdrift.report_percent(share double precision) RETURNS text
    LANGUAGE sql IMMUTABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
    AS $$ SELECT coalesce(round(100 * $1::numeric, 1) || '%', '&ndash;') $$;

CREATE FUNCTION mdrift.report_feature(feature text, category text) RETURNS text
    LANGUAGE sql IMMUTABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
    AS $$ SELECT '<code>' || mdrift.report_text(concat_ws(' = ', $1, $2)) || '</code>' $$;

CREATE FUNCTION mdrift.report_section(title text, note text, body text, otherwise text) RETURNS text
    LANGUAGE sql IMMUTABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
    SELECT format(E'<section><h2>%s</h2><p class="note">%s</p>\n%s</section>\n',
                  $1, CASE WHEN $3 IS NULL THEN $4 ELSE $2 END, $3)
$$;

CREATE FUNCTION mdrift.report_style() RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $sql$
SELECT $css$
:root { color-scheme: light dark; --page: #f4f5f7; --card: #fff; --ink: #1c2330; --soft: #5d6878;
  --rule: #dde1e7; --calm: #7f9cc0; --malware: #5b3fa8; --drift: #d9541e }
@media (prefers-color-scheme: dark) { :root { --page: #14181f; --card: #1d232d; --ink: #e6e9ee;
  --soft: #9aa5b5; --rule: #333c4a; --malware: #b49cf5; --drift: #f58a55 } }
* { box-sizing: border-box }
body { max-width: 76rem; margin: auto; padding: 1rem; background: var(--page); color: var(--ink);
  font: 14px/1.45 system-ui, sans-serif; overflow-wrap: anywhere }
h1 { margin: 0; font-size: 1.5rem } h2 { margin: 0; font-size: 1rem }
main { display: grid; gap: 1rem; grid-template-columns: repeat(2, minmax(0, 1fr)) }
section { padding: 1rem; border: 1px solid var(--rule); border-radius: 6px; background: var(--card) }
section:first-child { grid-column: 1 / -1 }
@media (max-width: 50rem) { section { grid-column: 1 / -1 } }
.note { margin: .2rem 0 .8rem; color: var(--soft) } code { font-size: .85em }
.facts { display: flex; flex-wrap: wrap; gap: .5rem 2.5rem; margin-bottom: 1rem; color: var(--soft) }
.facts b { display: block; font-size: 1.4rem; color: var(--ink) }
.facts .alert b, td.alert { color: var(--drift) }
.bars { display: flex; gap: min(4px, .2%); height: 11rem; margin-top: 1.6rem;
  border-bottom: 1px solid var(--soft) }
.bars div { position: relative; flex: 1; min-width: 0 }
.bars i, .bars u { position: absolute; left: 0; right: 0; bottom: 0 }
.bars i { background: var(--calm); font: 11px/1 system-ui, sans-serif }
.bars .alert i { background: var(--drift) } .bars u { border-top: 2px dashed var(--ink) }
.bars span { position: absolute; bottom: calc(100% + 3px); left: -2rem; right: -2rem;
  text-align: center }
.bars .minor span { visibility: hidden }
.axis { display: flex; justify-content: space-between; color: var(--soft) }
svg { display: block; width: 100%; max-height: 26rem }
circle { fill: currentColor; fill-opacity: .6 }
.benign { color: var(--calm) } .malware { color: var(--malware) } .drift { color: var(--drift) }
table { width: 100%; border-collapse: collapse } .scroll { overflow-x: auto }
th { color: var(--soft); font-weight: 500; overflow-wrap: normal }
th, td { padding: .3rem .5rem .3rem 0; border-top: 1px solid var(--rule); text-align: left;
  vertical-align: top }
.n { text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums }
.n + .n { padding-left: .5rem }
@media (max-width: 30rem) {
  .features tr { display: grid; grid-template-columns: repeat(3, 1fr) }
  .features tr > :first-child { grid-column: 1 / -1 } .features .n { padding-top: 0; border: 0 } }
details { padding: .4rem 0 } details + details { border-top: 1px solid var(--rule) }
summary { cursor: pointer } ul { margin: .3rem 0; padding-left: 1.1rem }
$css$
$sql$;

CREATE FUNCTION mdrift.report_timeline(name text, period text, since timestamptz, until timestamptz,
                                       OUT facts text, OUT section text)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    WITH t AS (
        SELECT *, to_char(period_start, CASE $2 WHEN 'hour' THEN 'YYYY-MM-DD HH24:MI'
                                                WHEN 'day' THEN 'YYYY-MM-DD'
                                                WHEN 'week' THEN 'YYYY-MM-DD'
                                                ELSE 'YYYY-MM' END) AS label,
               max(greatest(distinct_drift_share, 2 * expected_drift_share)) OVER () AS top,
               count(*) OVER () > 12
                   AND row_number() OVER (ORDER BY distinct_drift_share DESC NULLS LAST) > 1 AS minor
        FROM mdrift.timeline($1, $2, $3, $4) WHERE isfinite(period_start))
    SELECT format('<div><b>%s</b>rows</div><div><b>%s</b>drifting</div>'
                  '<div><b>%s</b>predicted malicious</div><div class="%s"><b>%s of %s</b>%ss alert</div>',
                  to_char(coalesce(sum(rows), 0), 'FM999,999,999,999,990'),
                  mdrift.report_percent(sum(drift_share * (rows - unscored_rows))
                                        / nullif(sum(rows - unscored_rows), 0)),
                  mdrift.report_percent(sum(malicious_share * (rows - unscored_rows))
                                        / nullif(sum(rows - unscored_rows), 0)),
                  CASE WHEN bool_or(alert) THEN 'alert' END, count(*) FILTER (WHERE alert),
                  count(*), $2),
           mdrift.report_section(
               'Timeline',
               'The share of distinct rows that drift. Dashes mark the share expected by chance, '
               'and <b class="drift">orange</b> an alert.',
               '<div class="bars">'
               || string_agg(format(
                      '<div class="%s" title="%s: %s"><i style="height:%s%%"><span>%s%%</span></i>'
                      '<u style="bottom:%s%%"></u></div>',
                      concat_ws(' ', CASE WHEN alert THEN 'alert' END,
                                CASE WHEN minor OR alert IS NULL THEN 'minor' END),
                      label, mdrift.report_percent(distinct_drift_share),
                      coalesce(round(100 * distinct_drift_share / top), 0),
                      round(100 * distinct_drift_share),
                      coalesce(round(100 * expected_drift_share / top), 0)), '' ORDER BY period_start)
               || format('</div><div class="axis"><span>%s</span><span>%s</span></div>',
                         min(label), nullif(max(label), min(label)))
               || '<details><summary>The figures</summary><div class="scroll"><table><tr><th>Period'
                  '<th class="n">Rows<th class="n">Drifting<th class="n">Rejected'
                  '<th class="n">Malicious<th class="n">Version<th>'
               || string_agg(format(
                      '<tr><td><time>%s</time><td class="n">%s<td class="n">%s<td class="n">%s'
                      '<td class="n">%s<td class="n">%s<td class="n alert">%s',
                      label, rows, mdrift.report_percent(distinct_drift_share),
                      mdrift.report_percent(rejection_share), mdrift.report_percent(malicious_share),
                      model_version, CASE WHEN alert THEN 'alert' END), E'\n' ORDER BY period_start)
               || '</table></div></details>',
               'There are no rows in this period.')
    FROM t
$$;

-- `rows` is a query of monitor_query's, here and below. Vectors' keys are in a random order.
CREATE FUNCTION mdrift.report_scatter(name text, rows text) RETURNS text
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    points text;
BEGIN
    EXECUTE format($sql$
        WITH points AS (
            SELECT p.x::float8, p.y::float8, r.id::text, r.nearest_family, r.is_drift,
                   CASE WHEN r.is_drift THEN 'drift' WHEN r.predicted_malicious THEN 'malware'
                        ELSE 'benign' END AS kind
            FROM (SELECT DISTINCT ON (vector_key) * FROM (
                      SELECT * FROM (%s) r WHERE vector_key IS NOT NULL
                      ORDER BY vector_key LIMIT 20000) r
                  ORDER BY vector_key LIMIT 1500) r, mdrift.project($1, r.features) p)
        SELECT string_agg(format(
            '<circle class="%%s" cx="%%s" cy="%%s" r="3"><title>%%s</title></circle>', kind,
            coalesce(round(8 + 584 * (x - x0) / nullif(x1 - x0, 0)), 300),
            coalesce(round(392 - 384 * (y - y0) / nullif(y1 - y0, 0)), 200),
            mdrift.report_text(concat_ws(', near ', id, nearest_family))), '' ORDER BY is_drift)
        FROM points, (SELECT min(x), max(x), min(y), max(y) FROM points) b (x0, x1, y0, y1)
    $sql$, rows) INTO points USING name;
    RETURN mdrift.report_section(
        'Embedding',
        'A sample of distinct rows: <b class="drift">drifting</b>, or else predicted '
        '<b class="malware">malicious</b> or <b class="benign">not</b>.',
        '<svg viewBox="0 0 600 400" role="img" aria-label="Scatter plot of the rows">' || points
        || '</svg>', 'There are no scored rows.');
END
$$;

CREATE FUNCTION mdrift.report_candidates(name text, rows text) RETURNS text
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    candidates mdrift.candidate[];
BEGIN
    EXECUTE format('SELECT mdrift.group_drift($1, features, id::text) FROM (%s) r WHERE is_drift', rows)
    INTO candidates USING name;
    RETURN mdrift.report_section(
        'Candidate families', 'The largest groups of drifting rows, and what marks each.',
        (SELECT string_agg(format(
                    '<details%s><summary><b>%s rows</b> like row %s, nearest to %s</summary>'
                    '<ul>%s</ul></details>',
                    CASE WHEN c.candidate <= 2 THEN ' open' END, c.size,
                    mdrift.report_text(c.representative),
                    coalesce(mdrift.report_text(c.nearest_family), 'no known family'),
                    (SELECT string_agg('<li>' || CASE WHEN t.missing THEN 'NULL in '
                                                      WHEN t.mean < t.training_mean THEN 'less of '
                                                      ELSE '' END
                                       || mdrift.report_feature(t.feature, t.category), '')
                     FROM unnest(c.traits[:4]) t)), E'\n' ORDER BY c.candidate)
         FROM unnest(candidates[:5]) c),
        'No drifting rows form a group.');
END
$$;

CREATE FUNCTION mdrift.report_features(name text, rows text) RETURNS text
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    profile mdrift.profile;
BEGIN
    EXECUTE format('SELECT mdrift.profile(features) FROM (%s) r WHERE error IS NULL', rows)
    INTO profile;
    RETURN mdrift.report_section(
        'Features that moved most',
        'The share of rows that have each, or a number''s median. <b class="drift">Orange</b> '
        'distances are significant and large.',
        '<table class="features"><tr><th>Feature<th class="n">Training<th class="n">Now'
        '<th class="n">Distance' || (
            SELECT string_agg(format(
                '<tr><td>%s %s<td class="n">%s<td class="n">%s<td class="n%s">%s',
                mdrift.report_feature(feature, category), status,
                coalesce(reference_median::text, mdrift.report_percent(reference_rate)),
                coalesce(current_median::text, mdrift.report_percent(current_rate)),
                CASE WHEN drifted THEN ' alert' END, round(js_distance::numeric, 2)), E'\n')
            FROM (SELECT * FROM mdrift.compare(mdrift.monitor_reference(name, NULL, NULL), profile,
                                               feature_names => mdrift.monitor_feature_names(name))
                  WHERE kind <> 'categorical' OR reference_nulls <> current_nulls LIMIT 10) c)
        || '</table>', 'There are no rows to compare with the labelled ones.');
END
$$;

CREATE FUNCTION mdrift.report_explanation(name text, features anycompatible) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT '<ul>' || string_agg(format(
               '<li>%s is %s, where %s has %s%s', mdrift.report_feature(feature, NULL),
               coalesce(mdrift.report_text(value), 'absent'),
               coalesce(mdrift.report_text(family), 'malware of no known family'),
               coalesce(mdrift.report_text(expected), 'none'),
               CASE WHEN unseen THEN ' (never seen in training)' END), E'\n' ORDER BY step)
               FILTER (WHERE step <= 6)
           || CASE WHEN count(*) > 6 THEN format('<li>and %s more', count(*) - 6) ELSE '' END
           || '</ul>'
    FROM mdrift.explain($1, $2)
$$;

-- Raw drift changes scale between versions, and the p-value does not.
CREATE FUNCTION mdrift.report_rows(name text, rows text) RETURNS text
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    body text;
BEGIN
    EXECUTE format($sql$
        SELECT string_agg(format(
            '<details%%s><summary>Row <b>%%s</b> of %%s, predicted %%s</summary>%%s</details>',
            CASE WHEN place = 1 THEN ' open' END, mdrift.report_text(id::text),
            to_char(moment, 'YYYY-MM-DD'), coalesce(mdrift.report_text(predicted_family), 'malicious'),
            mdrift.report_explanation($1, features)), E'\n' ORDER BY place)
        FROM (SELECT *, row_number() OVER (ORDER BY drift_p, drift DESC, vector_key) AS place
              FROM (SELECT DISTINCT ON (vector_key) * FROM (
                        SELECT * FROM (%s) r WHERE is_drift
                        ORDER BY drift_p, drift DESC, id LIMIT 20000) r
                    ORDER BY vector_key, id) r) r
        WHERE place <= 5
    $sql$, rows) INTO body USING name;
    RETURN mdrift.report_section(
        'Rows that drift most', 'Each with the differences that make it drift, the strongest first.',
        body, 'No row drifts.');
END
$$;

CREATE FUNCTION mdrift.report(name text, since timestamptz DEFAULT NULL,
                              until timestamptz DEFAULT NULL, period text DEFAULT NULL)
    RETURNS text LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    s mdrift.registry_settings := mdrift.registry_open(name, 'read');
    rows text := mdrift.monitor_query(name, since, until, true);
    first timestamptz;
    last timestamptz;
    timeline record;
BEGIN
    EXECUTE format('SELECT min(moment), max(moment) FROM (%s) r WHERE isfinite(moment)', rows)
    INTO first, last;
    period := lower(coalesce(period, CASE WHEN last - first > '6 years' THEN 'quarter'
                                          WHEN last - first > '85 days' THEN 'month'
                                          WHEN last - first > '45 days' THEN 'week'
                                          ELSE 'day' END));
    timeline := mdrift.report_timeline(name, period, since, until);
    RETURN format($html$<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Drift report: %1$s</title><style>%2$s</style></head>
<body><h1>Drift report: %1$s</h1><p class="note">%3$s</p>
<div class="facts">%4$s</div><main>
%5$s</main></body></html>$html$,
        mdrift.report_text(name), mdrift.report_style(),
        concat_ws(', ', mdrift.report_text(s.source::text),
                  to_char(first, 'YYYY-MM-DD" to "') || to_char(last, 'YYYY-MM-DD'),
                  'version ' || mdrift.registry_deployed(name)),
        timeline.facts,
        concat(timeline.section, mdrift.report_scatter(name, rows), mdrift.report_features(name, rows),
               mdrift.report_candidates(name, rows), mdrift.report_rows(name, rows)));
END
$$;

COMMENT ON FUNCTION mdrift.report_text IS 'internal: escape text for HTML';
COMMENT ON FUNCTION mdrift.report_percent IS 'internal: a share as HTML';
COMMENT ON FUNCTION mdrift.report_feature IS 'internal: a feature''s name as HTML';
COMMENT ON FUNCTION mdrift.report_section IS 'internal: a section of the report';
COMMENT ON FUNCTION mdrift.report_style IS 'internal: the report''s style sheet';
COMMENT ON FUNCTION mdrift.report_timeline IS 'internal: the report''s totals and timeline';
COMMENT ON FUNCTION mdrift.report_scatter IS 'internal: the report''s scatter plot';
COMMENT ON FUNCTION mdrift.report_candidates IS 'internal: the report''s candidate families';
COMMENT ON FUNCTION mdrift.report_features IS 'internal: the report''s features';
COMMENT ON FUNCTION mdrift.report_explanation IS 'internal: one row''s explanation as HTML';
COMMENT ON FUNCTION mdrift.report_rows IS 'internal: the report''s rows';
COMMENT ON FUNCTION mdrift.report IS 'one self-contained HTML page about a watched model''s drift';
