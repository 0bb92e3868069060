#!/usr/bin/python3
"""Measure the accuracy of single models, through SQL, on the tables that load.py makes.

The connection comes from libpq's environment. docs/accuracy.md has the results.
"""

import argparse
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import psycopg
from numpy.typing import NDArray
from psycopg.rows import TupleRow
from psycopg.types.json import Jsonb

Connection = psycopg.Connection[TupleRow]
Figures = dict[str, float]
Options = dict[str, object]
Flags = NDArray[np.bool_]
Scores = NDArray[np.float64]


@dataclass(frozen=True)
class Scored:
    truth: Flags
    score: Scores
    flag: Flags


def f1(truth: Flags, flag: Flags) -> float:
    return float(2 * (truth & flag).sum() / (truth.sum() + flag.sum()))


def _counts_by_score(rows: Scored) -> tuple[Scores, Scores]:
    """Positives and negatives at each distinct score, highest first. No cut can split a tie."""
    _, level = np.unique(-rows.score, return_inverse=True)
    return (
        np.bincount(level, weights=rows.truth).astype(float),
        np.bincount(level, weights=~rows.truth).astype(float),
    )


def best_cut_f1(rows: Scored) -> float:
    positives, negatives = (np.cumsum(counts) for counts in _counts_by_score(rows))
    return float((2 * positives / (positives + negatives + positives[-1])).max())


def auroc(rows: Scored) -> float:
    positives, negatives = _counts_by_score(rows)
    outranking = np.cumsum(positives) - positives / 2
    return float(outranking @ negatives / (positives.sum() * negatives.sum()))


def _scored(db: Connection, query: str, options: Options, **parameters: object) -> Scored:
    rows = np.array(db.execute(query, {"options": Jsonb(options), **parameters}).fetchall(), float)
    return Scored(rows[:, 0] == 1, rows[:, 1], rows[:, 2] == 1)


def drebin(db: Connection, options: Options) -> Iterator[Figures]:
    """One family of each split occurs only in its test part."""
    query = """
        WITH model AS MATERIALIZED (
            SELECT mdrift.fit(features, family, %(options)s) AS m,
                   array_agg(DISTINCT family) AS known
            FROM drebin WHERE split = %(split)s AND part = 'train')
        SELECT family <> ALL (known), s.drift, s.is_drift
        FROM model, drebin, mdrift.score(m, features) s WHERE split = %(split)s AND part = 'test'"""
    for (split,) in db.execute("SELECT DISTINCT split FROM drebin ORDER BY 1").fetchall():
        rows = _scored(db, query, options, split=split)
        yield {
            "best-cut F1": best_cut_f1(rows),
            "is_drift F1": f1(rows.truth, rows.flag),
            "known rows flagged": float(rows.flag[~rows.truth].mean()),
        }


def nsl_kdd(db: Connection, options: Options) -> Iterator[Figures]:
    """The 41 raw columns. Some attacks occur only in the test part."""
    names = [column.name for column in db.execute("TABLE nsl_kdd LIMIT 0").description or ()]
    columns = [name for name in names if name not in ("id", "part", "label")]
    query = """
        WITH model AS MATERIALIZED (
            SELECT mdrift.fit(t, label, %(options)s) AS m, array_agg(DISTINCT label) AS known
            FROM nsl_kdd t WHERE part = 'train')
        SELECT label <> ALL (known), s.drift, s.is_drift
        FROM model, nsl_kdd t, mdrift.score(m, t) s WHERE part = 'test'"""
    rows = _scored(db, query, {"columns": columns, "benign": "normal", **options})
    yield {"AUROC": auroc(rows)}


def apigraph(db: Connection, options: Options) -> Iterator[Figures]:
    """Train on 2012 and score January 2013, then see how many errors pseudo-loss ranks first."""
    query = """
        WITH model AS MATERIALIZED (
            SELECT mdrift.fit(features, malicious, family, %(options)s) AS m
            FROM apigraph WHERE seen_at < '2013-01-01')
        SELECT malicious, s.pseudo_loss, s.predicted_malicious
        FROM model, apigraph, mdrift.score(m, features) s WHERE seen_at = '2013-01-01'
        ORDER BY s.pseudo_loss DESC NULLS LAST"""
    rows = _scored(db, query, options)
    wrong = rows.truth != rows.flag
    yield {
        "F1": f1(rows.truth, rows.flag),
        "errors among the first 200": float(wrong[:200].sum() / wrong.sum()),
    }


TASKS: dict[str, Callable[[Connection, Options], Iterator[Figures]]] = {
    task.__name__: task for task in (drebin, nsl_kdd, apigraph)
}


def _show(title: str, runs: list[Figures]) -> None:
    means = (f"{name} {np.mean([run[name] for run in runs]):.4f}" for name in runs[0])
    print(f"{title}: {', '.join(means)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="+", choices=TASKS)
    parser.add_argument("--options", type=json.loads, default={}, help="JSON for mdrift.fit")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    arguments = parser.parse_args()
    with psycopg.connect(autocommit=True) as db:
        for task in arguments.tasks:
            runs: list[Figures] = []
            for seed in arguments.seeds:
                for figures in TASKS[task](db, {**arguments.options, "seed": seed}):
                    runs.append(figures)
                    _show(f"  {task}, seed {seed}", [figures])
            _show(f"{task}, mean of {len(runs)}", runs)


if __name__ == "__main__":
    main()
