"""The aggregates evaluate and geometric_mean, against scipy and plain definitions."""

import json

import numpy as np
import psycopg
import pytest
from psycopg.rows import dict_row
from scipy import stats


def evaluate(db, types, *columns):
    arrays = ", ".join(f"%s::{name}[]" for name in types)
    names = ", ".join("abc"[: len(types)])
    query = f"SELECT (mdrift.evaluate({names})).* FROM unnest({arrays}) u ({names})"
    return db.cursor(row_factory=dict_row).execute(query, columns).fetchone()


def auroc(truth, score):
    pairs = truth.sum() * (~truth).sum()
    return stats.mannwhitneyu(score[truth], score[~truth]).statistic / pairs


def test_verdicts(module_db):
    rng = np.random.default_rng(0)
    truth = rng.random(2000) < 0.3
    score = np.clip(rng.normal(0.3 + 0.3 * truth, 0.3), 0, 1).round(1)
    got = evaluate(module_db, ["bool", "float8"], [*truth.tolist(), None], [*score.tolist(), 1.0])
    tn, fp, fn, tp = np.bincount(2 * truth + (score > 0.5)).tolist()
    assert got.pop("confusion") == {
        "true": {"true": tp, "false": fn},
        "false": {"true": fp, "false": tn},
    }
    assert got == pytest.approx(
        {
            "rows": 2000,
            "accuracy": (tp + tn) / 2000,
            "precision": tp / (tp + fp),
            "recall": tp / (tp + fn),
            "f1": 2 * tp / (2 * tp + fp + fn),
            "log_loss": -np.log(np.where(truth, score, 1 - score).clip(1e-15)).mean(),
            "auroc": auroc(truth, score),
            "true_positives": tp,
            "false_positives": fp,
            "false_negatives": fn,
            "true_negatives": tn,
        }
    )


def test_scores_that_are_no_probabilities(module_db):
    rng = np.random.default_rng(1)
    truth = rng.random(500) < 0.5
    score = rng.normal(truth, 2).round()
    got = evaluate(module_db, ["bool", "float8"], truth.tolist(), score.tolist())
    assert {k: v for k, v in got.items() if v is not None} == pytest.approx(
        {"rows": 500, "auroc": auroc(truth, score)}
    )
    columns = truth.tolist(), score.tolist(), (score > 1).tolist()
    got = evaluate(module_db, ["bool", "float8", "bool"], *columns)
    assert (got["true_positives"], got["log_loss"]) == ((truth & (score > 1)).sum(), None)


def test_families(module_db):
    """The last class is never true and the first is never scored; weights need no normalising."""
    rng = np.random.default_rng(2)
    names = np.array(["new", 'é "x"', "b", "c", "never"])
    truth = rng.integers(4, size=400)
    weights = (rng.random((400, 5)) + np.eye(5)[truth] / 2) * (rng.random((400, 5)) < 0.8)
    weights[:, 0] = 0
    weights[:, 4] += 0.01
    p = weights / weights.sum(axis=1, keepdims=True)
    best = p.argmax(axis=1)
    objects = [json.dumps({n: w for n, w in zip(names, r, strict=True) if w}) for r in weights]
    got = evaluate(module_db, ["text", "jsonb"], names[truth].tolist(), objects)
    matrix = np.bincount(5 * truth + best, minlength=25).reshape(5, 5)
    right = matrix.diagonal()
    assert got["confusion"] == {
        names[t]: {names[c]: matrix[t, c] for c in range(5) if matrix[t, c]} for t in range(4)
    }
    want = {
        "accuracy": right.sum() / 400,
        "precision": np.mean(right / matrix.sum(0).clip(1)),
        "recall": np.mean(right / matrix.sum(1).clip(1)),
        "f1": np.mean(2 * right / (matrix.sum(0) + matrix.sum(1))),
        "log_loss": -np.log(p[np.arange(400), truth].clip(1e-15)).mean(),
        "auroc": np.mean([auroc(truth == c, p[:, c]) for c in range(4)]),
    }
    assert {name: got[name] for name in want} == pytest.approx(want)
    plain = evaluate(module_db, ["text", "text"], names[truth].tolist(), names[best].tolist())
    assert plain.pop("confusion") == got.pop("confusion")
    assert plain == pytest.approx({**got, "log_loss": None, "auroc": None})


def test_undefined_measures_are_null(module_db):
    assert set(evaluate(module_db, ["bool", "float8"], [], []).values()) == {None}
    got = evaluate(module_db, ["bool", "float8"], [False], [0.1])
    assert [got[k] for k in ("accuracy", "precision", "f1", "auroc")] == [1, None, None, None]


def test_running_evaluation(module_db):
    rows = module_db.execute(
        """SELECT (mdrift.evaluate(t, s) OVER (ORDER BY i)).auroc FROM (VALUES (1, true, 0.9),
           (2, false, 0.5), (3, true, 0.1), (4, false, 0.05)) v (i, t, s) ORDER BY i"""
    ).fetchall()
    assert rows == [(None,), (1,), (0.5,), (0.75,)]


def test_geometric_mean(db):
    db.execute(
        "CREATE TABLE t AS SELECT 1e-300 * i AS x, i % 3 AS w FROM generate_series(1, 5000) i"
    )
    db.execute("INSERT INTO t VALUES (NULL, 1); ALTER TABLE t SET (parallel_workers = 1)")
    db.execute("SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0")
    query = "SELECT mdrift.geometric_mean(x), mdrift.geometric_mean(x, w) FROM t"
    assert "Partial Aggregate" in str(db.execute("EXPLAIN " + query).fetchall())
    i = np.arange(1, 5001)
    want = stats.gmean(1e-300 * i), stats.gmean(1e-300 * i, weights=i % 3)
    np.testing.assert_allclose(db.execute(query).fetchone(), want, rtol=1e-8)
    db.execute("INSERT INTO t VALUES (0, 0)")
    np.testing.assert_allclose(db.execute(query).fetchone(), (0, want[1]), rtol=1e-8)
    assert db.execute(query + " WHERE false").fetchone() == (None, None)


@pytest.mark.parametrize(
    "call",
    [
        "geometric_mean(-1)",
        "geometric_mean('NaN')",
        "geometric_mean(1, -1)",
        "evaluate(true, 'NaN')",
        *(
            f"evaluate('a', '{bad}'::jsonb)"
            for bad in ("{}", "[1]", "1", '{"a": 0}', '{"a": 2, "b": -1}', '{"a": "1"}')
        ),
    ],
)
def test_bad_input_is_refused(module_db, call):
    with pytest.raises(psycopg.DataError):
        module_db.execute(f"SELECT mdrift.{call}")
