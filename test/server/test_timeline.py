"""The timeline, drift by family, moved features and the report of a watched model."""

import re
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import psycopg
import pytest
from psycopg.rows import namedtuple_row
from scipy import stats

BI = Path(__file__).resolve().parents[2] / "bi"
OPTIONS = '{"hidden": [16, 8], "epochs": 3, "trees": 10}'
HOSTILE = "<script>alert('x')</script>&amp;\"%s"


def query(db, text, *parameters):
    return db.cursor(row_factory=namedtuple_row).execute(text, parameters or None).fetchall()


def insert(db, rng, rows, day, novel=0.0):
    with db.cursor().copy('COPY "My s" (seen_at, features, malicious, family) FROM STDIN') as copy:
        for _ in range(rows):
            kind = rng.choice(["ok", "a", HOSTILE])
            tokens = [f"{kind}{i}" for i in range(8) if rng.random() < 0.7]
            tokens += [f"noise{i}" for i in range(30) if rng.random() < 0.15]
            if kind == HOSTILE and rng.random() < novel:
                tokens += [f"{HOSTILE} new{i}" for i in range(12)]
            labels = (kind != "ok", kind) if day < "2020-02" else (None, None)
            copy.write_row((day, tokens, *labels))


@pytest.fixture(scope="module")
def watched(module_db):
    """January trains, February is like it, March has a new kind, April repeats one odd row."""
    db, rng = module_db, np.random.default_rng(1)
    db.execute("""CREATE TABLE "My s" (id serial PRIMARY KEY, seen_at date, features text[],
                                       malicious boolean, family text)""")
    insert(db, rng, 2000, "2020-01-10")
    db.execute("""SELECT mdrift.train('m', '"My s"', options => %s)""", [OPTIONS])
    db.execute("SELECT mdrift.watch('m', 'scores')")
    insert(db, rng, 300, "2020-02-03")
    insert(db, rng, 300, "2020-02-20")
    insert(db, rng, 600, "2020-03-05", novel=0.6)
    insert(db, rng, 300, "2020-04-01")
    db.execute("""
        INSERT INTO "My s" (seen_at, features)
        SELECT '2020-04-02', CASE WHEN i > 1 THEN '{x,y,z}'::text[] END
        FROM generate_series(1, 300) i""")
    return db


def test_only_real_drift_alerts(watched):
    rows = query(watched, "SELECT * FROM mdrift.timeline('m', since => '2020-02-01')")
    assert [(r.period_start.month, r.alert) for r in rows] == [(2, False), (3, True), (4, False)]
    assert rows[2].drift_share > 0.5 and rows[2].unscored_rows == 1


@pytest.mark.parametrize("period", ["day", "week", "MONTH"])
@pytest.mark.parametrize("workers", [0, 2])
def test_the_timeline_agrees_with_plain_sql(watched, period, workers):
    plain = query(
        watched,
        """SELECT date_trunc(%s, seen_at) AS start, count(*) AS rows,
                  count(DISTINCT vector_key) AS vectors, avg(is_drift::int)::float8 AS drift,
                  count(DISTINCT vector_key) FILTER (WHERE is_drift) AS drifting,
                  avg((credibility <= 0.05::real)::int)::float8 AS rejected,
                  avg(predicted_malicious::int)::float8 AS malicious
           FROM "My s" JOIN scores USING (id) GROUP BY 1 ORDER BY 1""",
        period,
    )
    with watched.transaction():
        for setting in (
            "parallel_setup_cost",
            "parallel_tuple_cost",
            "min_parallel_table_scan_size",
        ):
            watched.execute(f"SET LOCAL {setting} = 0")
        watched.execute(f"SET LOCAL max_parallel_workers_per_gather = {workers}")
        rows = query(watched, "SELECT * FROM mdrift.timeline('m', %s)", period)
    (size,) = watched.execute("SELECT mdrift.describe('m') #> '{calibration,rows}'").fetchone()
    rank = int(0.05 * (size + 1))
    for row, p in zip(rows, plain, strict=True):
        assert (row.period_start, row.rows, row.distinct_rows) == (p.start, p.rows, p.vectors)
        assert (row.drift_share, row.rejection_share, row.malicious_share) == pytest.approx(
            (p.drift, p.rejected, p.malicious)
        )
        assert row.distinct_drift_share == p.drifting / p.vectors
        assert (row.expected_drift_share, row.model_version) == (0.05, 1)
        chance = stats.betabinom(p.vectors, rank, size + 1 - rank)
        assert row.alert_p == pytest.approx(chance.sf(p.drifting - 1), abs=1e-9)


def test_the_alert_p_value_is_uniform_without_drift(module_db):
    rng = np.random.default_rng(2)
    cuts = np.sort(rng.random((2000, 999)))[:, -50]
    flagged = rng.binomial(3000, 1 - cuts).tolist()
    (rate,) = module_db.execute(
        """SELECT avg((mdrift.monitor_excess_p(k, 3000, 0.05, 999) <= 0.05)::int)::float8
           FROM unnest(%s::int[]) k""",
        [flagged],
    ).fetchone()
    assert rate == pytest.approx(0.05, abs=0.015)


def test_many_vectors_are_sampled_alike_by_any_number_of_workers(db):
    db.execute("CREATE TABLE v AS SELECT i % 150000 AS key FROM generate_series(1, 200000) i")
    db.execute("SET parallel_setup_cost = 0; SET min_parallel_table_scan_size = 0")
    tally = "SELECT (mdrift.monitor_tally(key, 1, 0.05, key % 10 = 0, 0.5, true)).* FROM v"
    assert "Partial" in str(db.execute(f"EXPLAIN {tally}").fetchall())
    (parallel,) = query(db, tally)
    db.execute("SET max_parallel_workers_per_gather = 0")
    assert query(db, tally) == [parallel]
    assert parallel.distinct_rows == pytest.approx(150000, rel=0.03)
    assert parallel.drifting_vectors / parallel.tested_vectors == pytest.approx(0.1, abs=0.01)


def test_drift_by_family(watched):
    rows = query(
        watched, "SELECT * FROM mdrift.drift_by_family('m', 'month', '2020-03-01', '2020-04-01')"
    )
    assert rows[0].family == HOSTILE and rows[0].drift_share > 0.5
    assert sum(r.rows for r in rows) == 600 and all(r.drift_share < 0.15 for r in rows[1:])


def test_moved_features(watched):
    rows = query(
        watched, "SELECT * FROM mdrift.moved_features('m', 'month', '2020-02-01', '2020-04-01', 12)"
    )
    assert [r.rank for r in rows] == [*range(1, 13)] * 2
    assert not any(r.drifted for r in rows[:12])
    assert {(r.feature, r.status, r.drifted) for r in rows[12:]} == {
        (f"{HOSTILE} new{i}", "new", True) for i in range(12)
    }
    (row,) = query(
        watched,
        """SELECT * FROM mdrift.moved_features('m', 'year', '2020-04-01', top => 1,
               reference_since => '2020-04-01')""",
    )
    assert row.js_distance == 0


def test_later_labels_stay_out_of_the_reference(watched):
    with watched.transaction(force_rollback=True):
        watched.execute("""UPDATE "My s" SET malicious = true WHERE seen_at >= '2020-03-01'""")
        rows = query(watched, "SELECT * FROM mdrift.moved_features('m', 'day', '2020-03-05')")
    assert rows[0].reference_rate < 0.002 and rows[0].current_rate > 0.15


def test_a_read_only_role_sees_the_timeline_and_nothing_more(watched):
    with watched.transaction(force_rollback=True):
        watched.execute("""
            CREATE ROLE charts; SELECT mdrift.grant_model('m', 'charts', 'score');
            GRANT SELECT (id, seen_at) ON "My s" TO charts; GRANT SELECT ON scores TO charts;
            SET LOCAL ROLE charts; SET LOCAL search_path = ''; SET TRANSACTION READ ONLY""")
        assert len(query(watched, "SELECT * FROM mdrift.timeline('m')")) == 4
        assert query(watched, "SELECT * FROM mdrift.drift_by_family('m')")
        for function in ("moved_features", "report"):
            with pytest.raises(psycopg.errors.InsufficientPrivilege), watched.transaction():
                watched.execute(f"SELECT mdrift.{function}('m')")


def test_the_views_for_bi_tools_have_the_dashboards_columns(server, watched):
    script = server.folder / "views.sql"
    script.write_text((BI / "views.sql").read_text())
    script.chmod(0o644)
    watched.execute("CREATE ROLE dashboard LOGIN")
    variables = ("-v", "model=m", "-v", "role=dashboard")
    server.run("psql", "-Xq", "-d", watched.info.dbname, *variables, "-f", script)
    datasets = list(BI.glob("superset/datasets/*/*.yaml"))
    assert len(datasets) == 3
    with server.connect(watched.info.dbname, "dashboard") as reader:
        for dataset in datasets:
            rows = query(reader, f"SELECT * FROM {dataset.stem}")
            assert list(rows[0]._fields) == re.findall(r"column_name: (\w+)", dataset.read_text())


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.sections = [], set(), [""]
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attrs}
        if tag == "section":
            self.sections.append("")

    def handle_data(self, data):
        self.sections[-1] += data


def report(db, arguments):
    return Page(db.execute(f"SELECT mdrift.report({arguments})").fetchone()[0])


def test_the_report_is_self_contained_and_names_stay_text(watched):
    page = report(watched, "'m', '2020-02-01', '2020-04-01', 'month'")
    assert not {"script", "link", "img", "iframe"} & set(page.tags)
    assert not {"src", "href"} & page.attributes
    head, timeline, scatter, *tables = page.sections
    assert "1,200rows" in head and "1 of 2" in head
    assert "2020-03" in timeline and f"near {HOSTILE}" in scatter
    assert 1190 < page.tags.count("circle") <= 1200
    assert len(tables) == 3 and all(f"{HOSTILE} new" in text for text in tables)


def test_a_report_of_no_rows(watched):
    assert "There are no rows in this period" in report(watched, "'m', '2030-01-01'").sections[1]


def test_families_on_columns_with_no_time_and_a_bad_row(db):
    db.execute("""
        CREATE TABLE w (id text PRIMARY KEY, x real, c text, family text);
        INSERT INTO w SELECT md5(i::text), i % 2 + sin(i) / 5, 'v' || i % 3, 'f' || i % 2
        FROM generate_series(1, 400) i;
        SELECT mdrift.train('w', 'w', columns => '{x,c}', options => '{"method": "trees"}')""")
    with pytest.raises(psycopg.errors.ObjectNotInPrerequisiteState, match="no scores table"):
        db.execute("SELECT mdrift.timeline('w')")
    db.execute("""SELECT mdrift.watch('w');
                  INSERT INTO w VALUES ('bad', 'NaN', 'v1'), ('far', 99, 'new')""")
    rows = query(db, "SELECT * FROM mdrift.timeline('w', 'year', now() - interval '1 hour')")
    assert (sum(r.rows for r in rows), sum(r.unscored_rows for r in rows)) == (402, 1)
    assert rows[0].malicious_share is None
    assert not query(db, "SELECT * FROM mdrift.timeline('w', until => '2020-01-01')")
    assert {r.feature for r in query(db, "SELECT * FROM mdrift.moved_features('w')")} == {"x", "c"}
    assert "Row far" in report(db, "'w'").sections[5]


@pytest.mark.parametrize("arguments", ["'fortnight'", "NULL", "alpha => 2", "min_ratio => NULL"])
def test_bad_arguments(watched, arguments):
    with pytest.raises(psycopg.errors.InvalidParameterValue):
        watched.execute(f"SELECT mdrift.timeline('m', {arguments})")
