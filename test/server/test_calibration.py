"""is_drift fires on fresh rows of the training distribution at between drift_alpha / 2 and it."""

import json
import math

import pytest

ALPHA = 0.05
TRAINING = 3000
TEST = 3000
CALIBRATION = TRAINING // 5

METHODS = {
    "auto": {"hidden": [16, 8], "epochs": 3, "trees": 2},
    "cade": {"hidden": [16], "epochs": 3, "learning_rate": 0.003},
    "hcc": {"hidden": [16, 8], "epochs": 3, "batch_size": 128},
    "trees": {"trees": 2},
}


@pytest.fixture(scope="module")
def db(module_db):
    """Rows 1 to 12,000 are of kinds 0 to 3. Among the later ones is a new family."""
    module_db.execute("""
        SET jit = off;
        CREATE TABLE samples AS
        SELECT i, kind > 0 AS malicious, 'f' || kind AS family, tokens,
               tokens || ARRAY(SELECT i || ' ' || k FROM generate_series(0, i / 4 % 5) k)
                   AS private,
               ARRAY(SELECT (hashint4(i * 100 + k) & 1023) / 300.0 + 3 * (k = kind)::int
                     FROM generate_series(0, 7) k)::real[] AS numbers
        FROM generate_series(1, 14400) i,
             LATERAL (SELECT i % CASE WHEN i > 12000 THEN 5 ELSE 4 END AS kind) k,
             LATERAL (SELECT ARRAY(SELECT 't' || k FROM generate_series(0, 59) k
                                   WHERE hashint4(i * 100 + k) & 15 < 2 + 9 * (k / 12 = kind)::int)
                             AS tokens OFFSET 0) t
    """)
    return module_db


def fit(db, method, features, first):
    options = json.dumps({"method": method, "seed": first, **METHODS[method]})
    db.execute("DROP TABLE IF EXISTS model")
    db.execute(
        f"""CREATE TABLE model AS SELECT mdrift.fit({features}, malicious, family, '{options}') m
            FROM samples WHERE i BETWEEN {first} AND {first + TRAINING - 1}"""
    )


def flagged(db, features, where):
    return db.execute(
        f"""SELECT avg(is_drift::int)::float8
            FROM model, samples, mdrift.score(m, {features}) WHERE {where}"""
    ).fetchone()[0]


def assert_calibrated(rates):
    """Within 2.5 standard errors, which come from both the calibration and the test rows."""

    def error(rate):
        return 2.5 * math.sqrt(rate * (1 - rate) * (1 / CALIBRATION + 1 / TEST) / len(rates))

    assert ALPHA / 2 - error(ALPHA / 2) <= sum(rates) / len(rates) <= ALPHA + error(ALPHA), rates


@pytest.mark.parametrize("features", ["numbers", "tokens", "private"])
@pytest.mark.parametrize("method", METHODS)
def test_first_training(db, method, features):
    rates = []
    for first in (1, 6001):
        fit(db, method, features, first)
        start = first + TRAINING
        rates.append(flagged(db, features, f"i BETWEEN {start} AND {start + TEST - 1}"))
    assert_calibrated(rates)


@pytest.mark.parametrize("method", METHODS)
def test_after_twelve_warm_starts_on_hard_labels(db, method):
    fit(db, method, "private", 1)
    new_family = "family = 'f4'"
    before = flagged(db, "private", new_family)
    options = json.dumps({} if method == "trees" else {"epochs": 1})
    picked = []
    for month in range(12):
        first = 12001 + 200 * month
        score = "mdrift.drift" if month % 2 else "mdrift.pseudo_loss"
        picked += db.execute(
            f"""SELECT array_agg(i) FROM (
                    SELECT i FROM model, samples WHERE i BETWEEN {first} AND {first + 199}
                    ORDER BY {score}(m, private) DESC, i LIMIT 50) hardest"""
        ).fetchone()[0]
        db.execute(
            """UPDATE model SET m = (SELECT mdrift.refit(m, private, malicious, family, %s::jsonb)
                                     FROM samples WHERE i <= %s OR i = ANY (%s))""",
            (options, TRAINING, picked),
        )
    described = db.execute("SELECT mdrift.describe(m) FROM model").fetchone()[0]
    assert described["warm_starts"] == 12
    assert described["calibration"]["rows"] == CALIBRATION
    assert_calibrated([flagged(db, "private", f"i BETWEEN {TRAINING + 1} AND {TRAINING + TEST}")])
    assert flagged(db, "private", new_family) < before


def test_target_fpr_bounds_false_alarms(db):
    fit(db, "hcc", "numbers", 1)
    (rate,) = db.execute(
        """SELECT avg(predicted_malicious::int)::float8
           FROM (SELECT mdrift.configure(m, '{"target_fpr": 0.2}') m FROM model OFFSET 0) changed,
                samples, mdrift.predict(m, numbers)
           WHERE i > 3000 AND NOT malicious"""
    ).fetchone()
    # About 150 of the calibration rows are benign.
    assert rate == pytest.approx(0.2, abs=3 * math.sqrt(0.2 * 0.8 / 150))
