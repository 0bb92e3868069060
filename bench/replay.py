#!/usr/bin/python3
"""Replay APIGraph month by month: predict, label the picks, retrain.

mdrift runs through mdrift.backtest on the table that bench/load.py makes, over libpq's environment.
--peer also times XGBoost on the data's files, with the same budgets, seeds and threads.
"""

import argparse
import json
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import psycopg

import readers

FIRST_YEAR = 2013

BACKTEST = """
    SELECT {}
    FROM mdrift.backtest('{}', %(start)s, %(budget)s, strategy => %(strategy)s,
                         until => %(start)s + make_interval(months => %(months)s),
                         options => %(options)s, details => {})
"""
MONTHS = BACKTEST.format(
    "period_start::date, tp, fp, fn, tn, seconds, version", "apigraph", "false"
)

# A tenth of the vectors, which the calibration check keeps from every training.
SET_ASIDE = "md5(features::text) < '1a'"

CALIBRATION = f"""
    WITH replay AS MATERIALIZED ({BACKTEST.format("*", "apigraph_rest", "true")}),
         unseen AS (SELECT DISTINCT features FROM apigraph
                    WHERE seen_at < %(start)s AND {SET_ASIDE})
    SELECT version, s.*, mdrift.describe(model) #>> '{{calibration,drift_alpha}}'
    FROM replay,
         LATERAL (SELECT count(*), avg((mdrift.score(model, features)).is_drift::int)::float8
                  FROM unseen) s
    WHERE period_start IN (%(start)s, (SELECT max(period_start) FROM replay))
"""


@dataclass(frozen=True)
class Month:
    start: date
    tp: int
    fp: int
    fn: int
    tn: int
    seconds: float
    version: int


Replay = Callable[[int, int], list[Month]]  # of a budget and a seed


def parameters(args: argparse.Namespace, budget: int, seed: int) -> dict[str, object]:
    return {
        "start": date(FIRST_YEAR, 1, 1),
        "budget": budget,
        "strategy": args.strategy,
        "months": args.months,
        "options": json.dumps({**args.options, "seed": seed, "threads": args.threads}),
    }


def replay_mdrift(
    db: psycopg.Connection[Any], args: argparse.Namespace, budget: int, seed: int
) -> list[Month]:
    return [Month(*row) for row in db.execute(MONTHS, parameters(args, budget, seed))]


def replay_xgboost(
    periods: list[readers.Period], threads: int, budget: int, seed: int
) -> list[Month]:
    """Train afresh each month, and label the least confident vectors that have no label yet."""
    import xgboost
    from scipy import sparse

    # Holding the data in these forms is left out of the time.
    matrices = [sparse.csr_matrix(p.features, dtype=np.float32) for p in periods]
    vectors = [[row.tobytes() for row in np.packbits(p.features, axis=1)] for p in periods]
    features, labels, known = matrices[0], periods[0].malicious, set(vectors[0])
    random = np.random.default_rng(seed)
    months: list[Month] = []

    for period, matrix, keys in zip(periods[1:], matrices[1:], vectors[1:], strict=True):
        started = time.perf_counter()
        settings = {
            "objective": "binary:logistic",
            "tree_method": "hist",
            "max_depth": 6,
            "eta": 0.21,
            "scale_pos_weight": np.sqrt((~labels).sum() / labels.sum()),
            "nthread": threads,
            "seed": seed,
        }
        booster = xgboost.train(settings, xgboost.DMatrix(features, labels, nthread=threads), 400)
        margin = booster.inplace_predict(matrix, predict_type="margin")

        picked: list[int] = []
        for row in np.lexsort((random.random(len(keys)), np.abs(margin))):
            if len(picked) < budget and keys[row] not in known:
                known.add(keys[row])
                picked.append(row)
        features = sparse.vstack([features, matrix[picked]], format="csr")
        labels = np.concatenate([labels, period.malicious[picked]])

        tn, fp, fn, tp = np.bincount(2 * period.malicious + (margin > 0), minlength=4).tolist()
        seconds = time.perf_counter() - started
        months.append(Month(period.start, tp, fp, fn, tn, seconds, len(months) + 1))
    return months


def summary(runs: list[list[Month]]) -> str:
    """Means over the months, then over the runs."""
    months = [month for run in runs for month in run]
    f1 = fmean(2 * m.tp / (2 * m.tp + m.fp + m.fn) for m in months)
    fnr = fmean(m.fn / (m.tp + m.fn) for m in months)
    fpr = fmean(m.fp / (m.fp + m.tn) for m in months)
    seconds = sum(m.seconds for m in months) / len(runs)
    return f"F1 {f1:.4f}  FNR {fnr:6.2%}  FPR {fpr:6.3%}  {seconds:6.1f} s"


def report(name: str, replay: Replay, budget: int, seeds: list[int]) -> Iterator[str]:
    runs = []
    for seed in seeds:
        runs.append(run := replay(budget, seed))
        refused = len(run) - run[-1].version if budget else 0
        note = f"  {refused} retrains not deployed" if refused else ""
        yield f"{name:8} {budget:4} labels  seed {seed:<3} {summary([run])}{note}"
    for year in sorted({month.start.year for month in runs[0]}):
        part = [[month for month in run if month.start.year == year] for run in runs]
        yield f"{name:8} {budget:4} labels  {year:<8} {summary(part)}"
    yield f"{name:8} {budget:4} labels  mean     {summary(runs)}"


def check_calibration(db: psycopg.Connection[Any], args: argparse.Namespace) -> None:
    """The share of unseen 2012 vectors that the first and the last version flag as drifting."""
    db.execute(f"CREATE TEMP VIEW apigraph_rest AS SELECT * FROM apigraph WHERE NOT {SET_ASIDE}")
    for budget in args.budgets:
        for seed in args.seeds:
            for version, count, share, alpha in db.execute(
                CALIBRATION, parameters(args, budget, seed)
            ):
                print(
                    f"{budget:4} labels  seed {seed:<3} after {version - 1:2} retrains: "
                    f"{share:.2%} of {count} vectors flagged, at drift_alpha {alpha}",
                    flush=True,
                )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--budgets", type=int, nargs="+", default=[200, 50])
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--months", type=int, help="replay only the first so many")
    parser.add_argument("--options", type=json.loads, default={}, help="for training, as JSON")
    parser.add_argument("--strategy", default="auto")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--peer", type=Path, metavar="DATA_DIR", help="replay XGBoost too")
    parser.add_argument("--peer-only", action="store_true", help="leave mdrift out")
    parser.add_argument(
        "--calibration",
        action="store_true",
        help="instead, check is_drift on unseen 2012 rows after twelve retrains",
    )
    args = parser.parse_args()
    if args.peer_only and not args.peer:
        parser.error("--peer-only needs --peer")
    if args.months is None:
        args.months = 13 if args.calibration else 36

    replays: dict[str, Replay] = {}
    if not args.peer_only:
        db = psycopg.connect(autocommit=True)
        db.execute("SET max_parallel_workers_per_gather = 0")
        db.execute("CREATE INDEX IF NOT EXISTS apigraph_seen_at ON apigraph (seen_at)")
        if args.calibration:
            check_calibration(db, args)
            return
        replays["mdrift"] = partial(replay_mdrift, db, args)
    if args.peer:
        periods = list(islice(readers.read_periods(args.peer / "apigraph"), 1 + args.months))
        replays["XGBoost"] = partial(replay_xgboost, periods, args.threads)
    for budget in args.budgets:
        for name, replay in replays.items():
            for line in report(name, replay, budget, args.seeds):
                print(line, flush=True)


if __name__ == "__main__":
    main()
