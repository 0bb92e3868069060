"""The diagnoses, on streams with a planted kind of drift."""

import numpy as np
import psycopg
import pytest
from psycopg.rows import namedtuple_row
from scipy import stats

TREES = '{"method": "trees", "trees": 12, "tree_depth": 3, "tree_rate": 0.5, "seed": 1}'


def query(db, text, *parameters):
    return db.cursor(row_factory=namedtuple_row).execute(text, parameters or None).fetchall()


def bias(db, training, production):
    db.execute("DROP TABLE IF EXISTS b; CREATE TABLE b (id serial, f real[], production boolean)")
    with db.cursor().copy("COPY b (f, production) FROM STDIN") as copy:
        for side, rows in enumerate((training, production)):
            for row in rows.astype(float).tolist():
                copy.write_row((row, bool(side)))
    return query(db, "SELECT (mdrift.sampling_bias(f, production)).* FROM b")[0]


def test_random_halves_alarm_at_the_stated_rate(module_db):
    rng = np.random.default_rng(1)
    rows = np.c_[rng.random((60, 8)) < 0.3, rng.normal(size=(60, 2))]
    bias(module_db, rows, rows[:20])  # with repeats
    results = query(
        module_db,
        """SELECT (mdrift.sampling_bias(f, hashint4extended(id, seed) > 0)).*
           FROM b, generate_series(1, 200) seed GROUP BY seed""",
    )
    assert (
        2 <= sum(r.verdict != "no bias found" for r in results) <= stats.binom.ppf(0.99, 200, 0.05)
    )
    for p in ([r.classifier_p for r in results], [r.distance_p for r in results]):
        assert stats.kstest(p, "uniform").pvalue > 0.01


def test_a_skew_in_one_feature_of_many(module_db):
    rng = np.random.default_rng(2)
    rates = np.full(100, 0.3)
    training = rng.random((1500, 100)) < rates
    rates[0] = 0.55
    found = bias(module_db, training, rng.random((700, 100)) < rates)
    assert found.verdict.startswith("biased") and found.classifier_p == 0.005
    assert found.classifier_auc == pytest.approx(0.5 + 0.25 / 2, abs=0.04)
    assert (found.training_rows, found.production_rows) == (1500, 700)


@pytest.mark.parametrize(("spread", "words"), [(2, "covers poorly"), (0.5, "is dense")])
def test_a_skew_that_leaves_the_means_alone(module_db, spread, words):
    rng = np.random.default_rng(3)
    found = bias(module_db, rng.normal(size=(200, 5)), rng.normal(0, spread, (200, 5)))
    assert words in found.verdict and found.classifier_p > 0.025
    assert module_db.execute(
        "SELECT application_name FROM pg_stat_activity WHERE pid = pg_backend_pid()"
    ).fetchone() == ("",)


def test_too_few_rows_to_tell(module_db):
    found = bias(module_db, np.ones((50, 2)), np.ones((3, 2)))
    assert (found.verdict, found.classifier_p) == ("too few rows", None)


def sample(rng, kind, extra=()):
    """The tokens of one kind of row, among noise that all kinds share."""
    own = [f"{kind}{i}" for i in range(8) if rng.random() < 0.75]
    return [*own, *(f"noise{i}" for i in range(30) if rng.random() < 0.15), *extra]


def stream(db, months):
    """Each month is a list of (rows, looks like, extra tokens, family)."""
    rng = np.random.default_rng(4)
    db.execute("""
        SELECT mdrift.drop_model('m', true); DROP TABLE IF EXISTS s;
        CREATE TABLE s (id serial PRIMARY KEY, seen_at date, features text[], malicious boolean,
                        family text)""")
    with db.cursor().copy("COPY s (seen_at, features, malicious, family) FROM STDIN") as copy:
        for month, parts in enumerate(months, 1):
            for rows, kind, extra, family in parts:
                for _ in range(rows):
                    row = (f"2020-{month}-15", sample(rng, kind, extra), bool(family), family)
                    copy.write_row(row)
    db.execute("SELECT mdrift.train('m', 's', until => '2020-02-01', options => %s)", [TREES])


def month(benign=300, a=150, b=150):
    return [(benign, "ok", (), None), (a, "a", (), "a"), (b, "b", (), "b")]


NEW = tuple(f"new{i}" for i in range(10))
CALM = "no drift found"


@pytest.mark.parametrize(
    ("current", "expected"),
    [
        (month(), {}),
        (
            [*month(a=75), (75, "ok", (), "a")],
            {"malware": "frontier drift", "a": "frontier drift"},
        ),
        ([*month(b=0), (150, "b", NEW, "b")], {"malware": "class drift", "b": "class drift"}),
        ([*month(benign=0), (300, "ok", NEW, None)], {"benign": "class drift"}),
        (
            [*month(a=0), (150, "ok", NEW, "a")],
            dict.fromkeys(("malware", "a"), "frontier and class drift"),
        ),
        (
            month(900, 60, 60),
            dict.fromkeys(("benign", "malware", "a", "b"), "only its share changed"),
        ),
        ([*month(), (6, "a", (), "c")], {"c": "new family"}),
    ],
)
def test_frontier_against_class_drift(module_db, current, expected):
    stream(module_db, [month(1200, 600, 600), current])
    rows = query(
        module_db, "SELECT class AS name, verdict FROM mdrift.frontier_drift('m', '2020-02-01')"
    )
    assert dict(rows) == dict.fromkeys(("benign", "malware", "a", "b"), CALM) | expected


def test_a_period_as_the_reference(module_db):
    changed = [*month(a=75), (75, "ok", (), "a")]
    stream(module_db, [month(), changed, changed])
    rows = module_db.execute("""
        SELECT verdict, reference_rows, current_rows, reference_error, current_error, error_p
        FROM mdrift.frontier_drift('m', '2020-03-01', reference_since => '2020-02-01')
        WHERE class = 'malware'""").fetchall()
    ((verdict, n, m, before, after, p),) = rows
    assert verdict == CALM and 290 < n <= 300 and 290 < m <= 300
    assert before == pytest.approx(0.25, abs=0.03) and after == pytest.approx(0.25, abs=0.03)
    table = [[round(e * k), k - round(e * k)] for e, k in ((after, m), (before, n))]
    assert p >= stats.fisher_exact(table, "greater")[1] - 1e-9


KNOWN = tuple(f"noise{i}" for i in range(6))


@pytest.mark.parametrize(
    ("marks", "verdict"),
    [
        ([], "retraining gains nothing"),
        ([KNOWN], "data-space drift"),
        ([NEW], "feature-space drift"),
        ([KNOWN, NEW], "data-space and feature-space drift"),
    ],
)
def test_each_kind_of_drift_opens_its_own_gap(module_db, marks, verdict):
    later = month(800) + [(120, "ok", mark, "c") for mark in marks]
    stream(module_db, [month(), later, later, later])
    rows = query(
        module_db, "SELECT * FROM mdrift.space_drift('m', '2020-02-01', options => %s)", TREES
    )
    assert [(r.period_start.month, r.metric) for r in rows] == [(3, "f1"), (4, "f1")]
    assert [r.verdict for r in rows] == [verdict] * 2
    assert all((r.data_space_gap > 0.05) == (KNOWN in marks) for r in rows)
    assert all((r.feature_space_gap > 0.05) == (NEW in marks) for r in rows)


def test_a_model_of_families_on_columns(db):
    db.execute("""
        CREATE TABLE w AS
        SELECT i AS id, date '2020-01-01' + i / 600 * 31 AS seen_at, i % 3 + sin(i) / 9 AS "X y",
               cos(i) AS z, 'f' || (i + (i >= 600)::int) % 3 AS family
        FROM generate_series(0, 1799) i""")
    db.execute(
        """SELECT mdrift.train('w', 'w', columns => '{X y,z}', until => '2020-02-01',
                               options => %s)""",
        [TREES],
    )
    verdicts = db.execute("SELECT verdict FROM mdrift.frontier_drift('w', '2020-02-01')").fetchall()
    assert [verdict.split()[0] for (verdict,) in verdicts] == ["frontier"] * 3
    (row,) = query(db, "SELECT * FROM mdrift.space_drift('w', '2020-02-01', options => %s)", TREES)
    assert (row.metric, row.frozen, row.verdict) == ("accuracy", 0, "data-space drift")
    with pytest.raises(psycopg.DataError, match="current period has no labelled row"):
        db.execute("SELECT mdrift.frontier_drift('w', '2030-01-01')")
    with pytest.raises(psycopg.DataError, match="two periods"):
        db.execute("SELECT mdrift.space_drift('w', '2020-02-01', period => 'year')")
    with pytest.raises(psycopg.DataError, match="unknown period"):
        db.execute("SELECT mdrift.space_drift('w', '2020-02-01', period => 'fortnight')")
