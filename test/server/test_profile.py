"""profile, merge and compare, against scipy and planted answers."""

import hashlib
import json

import numpy as np
import psycopg
import pytest
from psycopg.rows import namedtuple_row
from scipy import stats
from scipy.spatial.distance import jensenshannon


def load(db, kind, reference, current):
    """Fill the table t(id, side, f) with two lists of rows."""
    db.execute("DROP TABLE IF EXISTS t")
    db.execute(f"CREATE TABLE t (id serial, side int, f {kind})")
    with db.cursor().copy("COPY t (side, f) FROM STDIN") as copy:
        for side, rows in enumerate((reference, current)):
            for row in rows.tolist() if isinstance(rows, np.ndarray) else rows:
                copy.write_row((side, json.dumps(row) if kind == "jsonb" else row))


def compare(db, kind, reference, current, arguments=""):
    load(db, kind, reference, current)
    return compare_query(db, "SELECT side, f FROM t", arguments)


def compare_query(db, query, arguments=""):
    rows = db.cursor(row_factory=namedtuple_row).execute(f"""
        SELECT c.* FROM (SELECT mdrift.profile(f) FILTER (WHERE side = 0) AS a,
                                mdrift.profile(f) FILTER (WHERE side = 1) AS b
                         FROM ({query}) q (side, f)) p, mdrift.compare(a, b {arguments}) c""")
    return {(r.feature, r.category) if r.category else r.feature: r for r in rows}


def test_flags_agree_with_scipy(module_db):
    rng = np.random.default_rng(1)
    rates = np.geomspace(0.0005, 0.9, 40)
    a = (rng.random((3000, 40)) < rates).astype(int)
    b = (rng.random((700, 40)) < rates * rng.choice([0.5, 1, 1.1, 3], 40)).astype(int)
    found = compare(module_db, "int[]", a, b)
    rows = [found[str(j + 1)] for j in range(40)]
    assert {r.test for r in rows} == {"chi-square", "fisher"}
    for j, row in enumerate(rows):
        table = np.array([[x[:, j].sum(), len(x) - x[:, j].sum()] for x in (a, b)])
        p, q = table / table.sum(axis=1, keepdims=True)
        assert (row.reference_rate, row.current_rate) == pytest.approx((p[0], q[0]))
        assert row.js_distance == pytest.approx(jensenshannon(p, q, base=2), abs=1e-6)
        if table.all():
            assert row.psi == pytest.approx(stats.entropy(p, q) + stats.entropy(q, p), abs=1e-6)
        if stats.contingency.expected_freq(table).min() >= 5:
            assert (row.statistic, row.p_value) == pytest.approx(stats.chi2_contingency(table)[:2])
        else:
            assert row.p_value == pytest.approx(stats.fisher_exact(table)[1], rel=1e-6)
    ordered = sorted(rows, key=lambda r: r.p_value)
    holm = np.maximum.accumulate([min(1, r.p_value * (40 - i)) for i, r in enumerate(ordered)])
    assert [r.corrected_p for r in ordered] == pytest.approx(holm)
    assert [r.drifted for r in rows] == [
        r.corrected_p <= 0.05 and r.js_distance >= 0.1 for r in rows
    ]
    assert any(r.drifted for r in rows)


@pytest.mark.parametrize(
    ("draw", "exact"),
    [
        (lambda rng, n, shift: rng.normal(shift, 1, n), False),
        (lambda rng, n, shift: rng.lognormal(shift, 3, n), False),
        (lambda rng, n, shift: rng.normal(1e6 + 100 * shift, 100, n), False),
        (lambda rng, n, shift: rng.normal(shift, 1, n) * (rng.random(n) < 0.3), False),
        (lambda rng, n, shift: rng.poisson(4 + shift, n) - 3, True),
    ],
)
def test_numbers_agree_with_scipy_within_the_stated_error(module_db, draw, exact):
    rng = np.random.default_rng(2)
    a, b = (draw(rng, n, shift).astype(np.float32) for n, shift in ((6000, 0), (4000, 0.1)))
    row = compare(module_db, "real[]", a[:, None], b[:, None])["1"]
    true = stats.ks_2samp(a, b).statistic
    assert row.statistic - 1e-9 <= true <= row.statistic + row.statistic_error + 1e-7
    assert (row.statistic_error == 0) if exact else (row.statistic_error < 0.025)
    assert row.p_value == pytest.approx(stats.kstwobign.sf(row.statistic * np.sqrt(2400)))
    (error,) = module_db.execute(
        "SELECT mdrift.describe(mdrift.profile(f))->'quantile_error' FROM t WHERE side = 0"
    ).fetchone()
    expected = np.sort(a)[[599, 2999, 5399]]
    found = (row.reference_p10, row.reference_median, row.reference_p90)
    assert found == pytest.approx(expected, rel=error + 1e-7)


def test_distances_of_numbers_are_those_of_deciles(module_db):
    rng = np.random.default_rng(3)
    a, b = rng.normal(0, 1, 8000), rng.normal(0.5, 1.2, 8000)
    edges = np.quantile(np.r_[a, b], np.linspace(0, 1, 11))
    p, q = (np.histogram(x, edges)[0] for x in (a, b))
    row = compare(module_db, "real[]", a[:, None], b[:, None])["1"]
    assert row.js_distance == pytest.approx(jensenshannon(p, q, base=2), rel=0.03)
    assert row.psi == pytest.approx(stats.entropy(p, q) + stats.entropy(q, p), rel=0.06)
    assert row.drifted


@pytest.mark.parametrize("change", [0, 8, 60])
def test_categories_agree_with_scipy(module_db, change):
    table = np.array([[300, 200, 100, 50, 40], [150, 95, 55 + change, 25, 20]])
    sides = ([{"c": f"v{k}"} for k, n in enumerate(side) for _ in range(n)] for side in table)
    row = compare(module_db, "jsonb", *sides)["c"]
    assert row.kind == "categorical"
    assert (row.statistic, row.p_value) == pytest.approx(stats.chi2_contingency(table)[:2])
    assert row.js_distance == pytest.approx(jensenshannon(*table, base=2), abs=1e-6)


def test_the_same_constant(module_db):
    found = compare(module_db, "real[]", [[0.0, 1.0, 7.5]] * 50, [[0.0, 1.0, 7.5]] * 80)
    assert [(r.psi, r.js_distance, r.p_value, r.drifted) for r in found.values()] == [
        (0, 0, 1, False)
    ] * 3


def test_another_constant(module_db):
    assert compare(module_db, "real[]", [[2012]] * 50, [[2013]] * 50)["1"].js_distance == 1


def test_nulls_are_reported_and_touch_no_other_feature(module_db):
    a = [{"all": None, "lost": i + 2, "part": i % 7, "other": i % 5} for i in range(700)]
    b = [{**row, "lost": None, "part": row["part"] if i % 2 else None} for i, row in enumerate(a)]
    found = compare(module_db, "jsonb", a, b)
    assert {
        k: (r.status, r.reference_nulls, r.current_nulls, r.drifted) for k, r in found.items()
    } == {
        "all": ("all null", 1, 1, False),
        "lost": ("all null", 0, 1, True),
        "part": (None, 0, 0.5, True),
        "other": (None, 0, 0, False),
    }
    assert found["part"].reference_median == found["part"].current_median == 3
    assert found["lost"].current_median is None


@pytest.mark.parametrize("rows", [100, 100_000])
def test_a_rare_value_beside_an_empty_bin(module_db, rows):
    row = compare_query(
        module_db,
        f"""SELECT 0, ARRAY[0] FROM generate_series(1, {rows})
            UNION ALL SELECT 1, ARRAY[(i = 1)::int] FROM generate_series(1, 100000) i""",
    )["1"]
    assert row.psi < 1e-4 and row.js_distance < 0.003 and not row.drifted


@pytest.mark.parametrize("rows", [1000, 1_000_000])
def test_a_tiny_shift_is_not_flagged_for_its_many_rows(module_db, rows):
    row = compare_query(
        module_db,
        f"""SELECT i % 2, ARRAY[i::real / {rows} + i % 2 * 0.005::real]
            FROM (SELECT generate_series(1, {rows})) g (i)""",
    )["1"]
    assert (row.p_value < 0.05) == (rows > 1000)
    assert not row.drifted


@pytest.mark.parametrize("values", [(1, 2, 3), (0, 1), (-1, 0, 1)])
@pytest.mark.parametrize("shift", [0.001, -0.001])
def test_numbers_that_barely_moved(module_db, values, shift):
    a = np.array(values * 300, float)[:, None]
    (row,) = compare(module_db, "real[]", a, a + shift).values()
    assert (row.kind, row.status, row.psi, row.drifted) == ("number", None, 0, False)
    assert compare(module_db, "real[]", a, a + 400 * shift)["1"].drifted


def test_one_category_new_and_one_gone(module_db):
    found = compare(
        module_db, "jsonb", [{"c": "a"}, {"c": "b"}] * 50, [{"c": "b"}, {"c": "c"}] * 50
    )
    assert {k: (r.status, r.drifted) for k, r in found.items()} == {
        "c": (None, True),
        ("c", "a"): ("gone", True),
        ("c", "b"): (None, False),
        ("c", "c"): ("new", True),
    }


def test_ids_that_never_repeat_do_not_drift(module_db):
    a, b = ([{"id": f"{side}{i}"} for i in range(300)] for side in "ab")
    assert not any(r.drifted for r in compare(module_db, "jsonb", a, b).values())


def test_tokens_count_once_and_keep_their_names(module_db):
    found = compare(module_db, "text[]", [['ü"', 'ü"', "b"], []], [["b", 'ü"'], ["b"]])
    assert {k: (r.reference_rate, r.current_rate) for k, r in found.items()} == {
        'ü"': (0.5, 0.5),
        "b": (0.5, 1),
    }


def test_a_list_of_categories_is_so_many_flags(module_db):
    found = compare(module_db, "jsonb", [{"p": ["a", "b"]}] * 40, [{"p": ["a"]}, {}] * 20)
    assert {k: r.current_rate for k, r in found.items()} == {
        "p": 0.5,
        ("p", "a"): 0.5,
        ("p", "b"): 0,
    }


def test_feature_names(module_db):
    found = compare(module_db, "varbit", ["10"], ["11"], ", feature_names => '{x,y}'")
    assert {k: (r.feature_index, r.status) for k, r in found.items()} == {
        "x": (1, None),
        "y": (2, "new"),
    }


def test_random_halves_seldom_drift(module_db):
    rng = np.random.default_rng(4)
    rows = np.c_[rng.random((400, 30)) < np.geomspace(0.01, 0.5, 30), rng.lognormal(size=(400, 10))]
    load(module_db, "real[]", rows, [])
    alarms, uncorrected = module_db.execute("""
        SELECT count(DISTINCT seed) FILTER (WHERE drifted), avg((p_value <= 0.05)::int)
        FROM generate_series(1, 200) seed,
            LATERAL (SELECT mdrift.profile(f) FILTER (WHERE hashint4extended(id, seed) > 0) AS a,
                            mdrift.profile(f) FILTER (WHERE hashint4extended(id, seed) <= 0) AS b
                     FROM t) p, mdrift.compare(a, b, min_distance => 0) c""").fetchone()
    assert alarms <= stats.binom.ppf(0.99, 200, 0.05)
    assert 0.025 < uncorrected < 0.055


@pytest.fixture
def mixed(module_db):
    rng = np.random.default_rng(5)
    rows = [
        {"x": rng.normal(), "n": i % 3, "wide": 1 + i // 2, "c": f"v{i % 9}", "m": i % 4 or None}
        for i in range(5000)
    ]
    load(module_db, "jsonb", rows, [])
    return module_db.execute("SELECT mdrift.profile(f)::text FROM t").fetchone()[0]


@pytest.mark.parametrize(
    "query",
    [
        "SELECT mdrift.profile(f ORDER BY id DESC) FROM t",
        "SELECT mdrift.merge(p) FROM (SELECT mdrift.profile(f) p FROM t GROUP BY id / 37) s",
        """SELECT mdrift.merge(p::text::mdrift.profile)
           FROM (SELECT mdrift.profile(f) p FROM t GROUP BY id % 3 UNION ALL SELECT NULL) s""",
        """SELECT mdrift.merge(mdrift.profile(f)) OVER (ORDER BY id / 500)
           FROM t GROUP BY id / 500 ORDER BY id / 500 DESC LIMIT 1""",
    ],
)
def test_the_same_rows_give_the_same_bytes(module_db, mixed, query):
    assert module_db.execute(query).fetchone()[0] == mixed


def test_parallel_workers_give_the_same_bytes(module_db, mixed):
    with module_db.transaction():
        for setting in ("parallel_setup_cost", "min_parallel_table_scan_size"):
            module_db.execute(f"SET LOCAL {setting} = 0")
        module_db.execute("SET LOCAL parallel_leader_participation = off")
        query = "SELECT mdrift.profile(f) FROM t"
        assert "Partial Aggregate" in str(module_db.execute(f"EXPLAIN {query}").fetchall())
        assert module_db.execute(query).fetchone()[0] == mixed
        assert module_db.execute(f"{query} WHERE id < 0").fetchone()[0] is None


def test_damaged_profiles_are_refused_or_harmless(module_db):
    load(module_db, "jsonb", [{"a": 2, "b": "x", "c": None}, {"a": -3, "b": "y", "c": 1}], [])
    (text,) = module_db.execute("SELECT mdrift.profile(f)::text FROM t").fetchone()
    good = bytes.fromhex(text[2:])
    with pytest.raises(psycopg.errors.InvalidBinaryRepresentation, match="checksum"):
        module_db.execute("SELECT %s::text::mdrift.profile", [text[:-2] + "01"])
    refused = 0
    for at in range(60, len(good)):
        body = bytearray(good[60:])
        body[at - 60] ^= 0x82
        damaged = "\\x" + (good[:28] + hashlib.sha256(body).digest() + body).hex()
        try:
            module_db.execute(
                """SELECT count(*) FROM (SELECT mdrift.merge(p) m FROM unnest(
                       %s::text[]::mdrift.profile[]) p) s,
                   mdrift.compare(m, %s::text::mdrift.profile)""",
                [[text, damaged], damaged],
            )
        except psycopg.DataError:
            refused += 1
    assert refused > 100


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("SELECT mdrift.profile(f) FROM (VALUES (B'1'::varbit), (B'10')) v (f)", "expected 1 f"),
        ("SELECT mdrift.compare(mdrift.profile(B'1'), mdrift.profile(ARRAY['a']))", "positional"),
        ("SELECT mdrift.profile(ARRAY['NaN'::real])", "NaN"),
        ("SELECT mdrift.compare(NULL, NULL, alpha => 2)", "alpha must be"),
        (
            "SELECT mdrift.compare(p, p, feature_names => '{a,b}') "
            "FROM (SELECT mdrift.profile(B'1') p) s",
            "1 feature names",
        ),
    ],
)
def test_bad_input(module_db, query, message):
    with pytest.raises(psycopg.DataError, match=message):
        module_db.execute(query)
