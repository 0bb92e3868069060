#!/usr/bin/python3
"""Measure monitoring on the table apigraph that load.py makes.

  alerts        which months a frozen 2012 model alerts on, beside their F1
  false-alarms  how often random splits of the 2012 rows raise an alert
  profile       profile and compare two years, beside export with numpy and scipy
  timeline      the timeline of many scored rows, beside a plain GROUP BY

The connection comes from libpq's environment. What a task creates is rolled back or dropped.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import psycopg
from numpy.typing import NDArray
from psycopg.rows import TupleRow
from psycopg.types.json import Jsonb
from scipy import stats
from scipy.spatial.distance import jensenshannon

Connection = psycopg.Connection[TupleRow]
Bytes = NDArray[np.uint8]
Figures = NDArray[np.float64]

YEARS = (
    "seen_at >= '2013-01-01' AND seen_at < '2014-01-01'",
    "seen_at >= '2014-01-01' AND seen_at < '2015-01-01'",
)
UNKNOWN = ["adware", "unknown", "tool"]
SMALL_MODEL = {"method": "trees", "trees": 5}


def rows_of(db: Connection, query: str, *parameters: object) -> list[tuple[Any, ...]]:
    return db.execute(query.encode(), parameters or None).fetchall()


@contextmanager
def scratch(db: Connection) -> Iterator[None]:
    try:
        yield
    finally:
        db.execute("DROP TABLE IF EXISTS bench_stream, bench_stream_scores CASCADE")
        db.execute("SELECT mdrift.drop_model('bench', if_exists => true)")


def watch_stream(db: Connection, rows: str, options: dict[str, object]) -> None:
    """`rows` gives apigraph's columns and `trains`. The other rows are scored without labels."""
    db.execute(
        f"""CREATE TABLE bench_stream AS
            SELECT id, CASE WHEN trains OR seen_at >= '2013-01-01' THEN seen_at
                            ELSE '2012-12-01' END AS seen_at, features,
                   CASE WHEN trains THEN malicious END AS malicious,
                   CASE WHEN trains THEN family END AS family
            FROM ({rows}) r;
            ALTER TABLE bench_stream ADD PRIMARY KEY (id)""".encode()
    )
    db.execute("SELECT mdrift.train('bench', 'bench_stream', options => %s)", [Jsonb(options)])
    db.execute("SELECT mdrift.watch('bench', backfill => false)")
    db.execute("SELECT mdrift.rescore('bench', since => '2012-12-01')")


def alerting_halves(db: Connection, splits: int) -> int:
    """How many random halves of the held-out 2012 rows alert, each taken as a period."""
    count = 0
    for split in range(splits):
        with db.transaction(force_rollback=True):
            db.execute(
                """UPDATE bench_stream SET seen_at = '2012-11-01'
                   WHERE seen_at = '2012-12-01' AND hashint8extended(id, %s) > 0""",
                [1000 + split],
            )
            query = (
                "SELECT alert FROM mdrift.timeline('bench', 'month', '2012-11-01', '2012-12-01')"
            )
            count += rows_of(db, query)[0][0]
    return count


def alerts(db: Connection, arguments: argparse.Namespace) -> None:
    for seed in range(arguments.seeds):
        with scratch(db):
            rows = f"""SELECT *, seen_at < '2013-01-01'
                                 AND hashint8extended(id, {seed}) % 5 <> 0 AS trains
                       FROM apigraph"""
            watch_stream(db, rows, {"seed": seed, "unknown_families": UNKNOWN})
            held_out, *months = rows_of(
                db,
                """SELECT t.alert, f.f1, t.distinct_drift_share
                   FROM mdrift.timeline('bench', since => '2012-12-01') t LEFT JOIN (
                       SELECT seen_at,
                              2.0 * sum((malicious AND predicted_malicious)::int)
                              / sum(malicious::int + predicted_malicious::int)::float8 AS f1
                       FROM apigraph JOIN bench_stream_scores USING (id) GROUP BY 1) f
                   ON f.seen_at = t.period_start ORDER BY t.period_start""",
            )
            worse = [alert for alert, f1, _ in months if f1 <= months[0][1] - 0.1]
            others = [alert for alert, f1, _ in months if f1 > months[0][1] - 0.1]
            db.execute("CREATE INDEX ON bench_stream (seen_at); ANALYZE bench_stream")
            print(
                f"seed {seed}: F1 of 2013-01 {months[0][1]:.3f}; alerts in {sum(worse)} of "
                f"{len(worse)} months 0.1 or more below it "
                f"and {sum(others)} of {len(others)} others; "
                f"held-out 2012 rows: {held_out[2]:.1%} drift, alert {held_out[0]}, "
                f"{alerting_halves(db, arguments.splits)} of {arguments.splits} halves alert",
                flush=True,
            )


def false_alarms(db: Connection, arguments: argparse.Namespace) -> None:
    alerted = drifted = significant = 0
    for split in range(arguments.splits):
        rows = f"""SELECT *, hashint8extended(id, {split}) % 2 = 0 AS trains FROM apigraph
                   WHERE seen_at < '2013-01-01' AND hashint8extended(id, -1 - {split}) % 5 = 0"""
        with db.transaction(force_rollback=True):
            watch_stream(db, rows, {**SMALL_MODEL, "seed": split})
            query = "SELECT alert FROM mdrift.timeline('bench', since => '2012-12-01')"
            alerted += rows_of(db, query)[0][0]
            ((large, small),) = rows_of(
                db,
                """SELECT bool_or(drifted), bool_or(corrected_p <= 0.05)
                   FROM (SELECT mdrift.profile(features) FILTER (WHERE malicious IS NOT NULL) AS a,
                                mdrift.profile(features) FILTER (WHERE malicious IS NULL) AS b
                         FROM bench_stream) p, mdrift.compare(a, b)""",
            )
        drifted += large
        significant += small
    print(
        f"of {arguments.splits} splits, the timeline alerts in {alerted}; compare finds a "
        f"significant feature in {significant} and a drifted one in {drifted}"
    )


def best_time(work: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def export_by_copy(db: Connection, where: str, width: int) -> Bytes:
    """A row is a field count, a length, a bit count and the bits; the file adds 19 and 2 bytes."""
    query = f"COPY (SELECT features FROM apigraph WHERE {where}) TO STDOUT (FORMAT binary)"
    with db.cursor().copy(query.encode()) as copy:
        data = b"".join(copy)
    return np.frombuffer(data[19:-2], np.uint8).reshape(-1, 10 + (width + 7) // 8)[:, 10:]


def export_as_one_value(db: Connection, where: str, width: int) -> Bytes:
    query = f"SELECT string_agg(varbit_send(features), '') FROM apigraph WHERE {where}"
    ((data,),) = db.execute(query.encode(), binary=True).fetchall()
    return np.frombuffer(data, np.uint8).reshape(-1, 4 + (width + 7) // 8)[:, 4:]


def compare_in_numpy(export: Callable[[str, int], Bytes], width: int) -> dict[str, Figures]:
    years = [export(where, width) for where in YEARS]
    rows = np.array([len(year) for year in years])[:, None]
    ones = np.array(
        [np.unpackbits(year, axis=1, count=width).sum(axis=0, dtype=np.uint32) for year in years]
    )
    table = np.stack([ones, rows - ones])  # value, year, feature
    expected = table.sum(axis=1, keepdims=True) * rows / rows.sum()
    excess = np.maximum(np.abs(table - expected) - 0.5, 0)
    p = stats.chi2.sf((excess**2 / np.maximum(expected, 1e-300)).sum(axis=(0, 1)), 1)
    order = np.argsort(p)
    corrected = np.empty(width)
    corrected[order] = np.maximum.accumulate(np.minimum(p[order] * np.arange(width, 0, -1), 1))
    a, b = (np.maximum(table, 0.5) / rows).transpose(1, 0, 2)
    return {
        "psi": ((a - b) * np.log(a / b)).sum(axis=0),
        "distance": np.nan_to_num(jensenshannon(table[:, 0], table[:, 1], base=2)),
        "corrected_p": corrected,
    }


def profile(db: Connection, arguments: argparse.Namespace) -> None:
    ((width,),) = rows_of(db, "SELECT length(features) FROM apigraph LIMIT 1")
    query = f"""SELECT js_distance, psi, corrected_p, drifted FROM mdrift.compare(
                    (SELECT mdrift.profile(features) FROM apigraph WHERE {YEARS[0]}),
                    (SELECT mdrift.profile(features) FROM apigraph WHERE {YEARS[1]}))
                ORDER BY feature_index"""
    distances = [row[0] for row in rows_of(db, query)]
    ours = best_time(partial(rows_of, db, query), arguments.repeats)
    print(f"mdrift: {ours * 1000:.0f} ms")
    for export in (export_by_copy, export_as_one_value):
        peer = partial(compare_in_numpy, partial(export, db), width)
        np.testing.assert_allclose(distances, peer()["distance"], atol=1e-6)
        theirs = best_time(peer, arguments.repeats)
        print(
            f"{export.__name__}, numpy: {theirs * 1000:.0f} ms, {theirs / ours:.1f} times as long"
        )


def timeline(db: Connection, arguments: argparse.Namespace) -> None:
    """Scoring is not what is timed, so the scores of a few rows are copied, as distinct vectors."""
    with scratch(db):
        rows = "SELECT *, id % 2 = 0 AS trains FROM apigraph WHERE id % 50 < 2"
        watch_stream(db, rows, SMALL_MODEL)
        db.execute(
            f"""SELECT mdrift.rescore('bench'); SELECT mdrift.unwatch('bench');
                CREATE TEMP TABLE copies ON COMMIT DROP AS
                SELECT id AS original, 1000000 + row_number() OVER () AS id FROM (
                    SELECT id FROM generate_series(1, 1 + {arguments.rows} / 7000), bench_stream
                    LIMIT greatest({arguments.rows} - (SELECT count(*) FROM bench_stream), 0)) r;
                INSERT INTO bench_stream
                SELECT c.id, seen_at, features FROM copies c JOIN bench_stream s ON s.id = original;
                INSERT INTO bench_stream_scores (id, scored_at, model_version, predicted_malicious,
                    p_malicious, nearest_family, drift, drift_p, is_drift, credibility, drift_alpha,
                    vector_key)
                SELECT c.id, scored_at, model_version, predicted_malicious, p_malicious,
                       nearest_family, drift, drift_p, is_drift, credibility, drift_alpha, c.id
                FROM copies c JOIN bench_stream_scores s ON s.id = original""".encode()
        )
        db.execute("VACUUM ANALYZE bench_stream, bench_stream_scores")
        for period in ("month", "day"):
            plain = f"""SELECT date_trunc('{period}', seen_at::timestamp), count(*),
                               avg(is_drift::int)
                        FROM bench_stream JOIN bench_stream_scores USING (id) GROUP BY 1"""
            ours, theirs = (
                best_time(partial(rows_of, db, query), arguments.repeats)
                for query in (f"SELECT * FROM mdrift.timeline('bench', '{period}')", plain)
            )
            print(
                f"{arguments.rows:,} rows by {period}: timeline {ours * 1000:.0f} ms, "
                f"GROUP BY {theirs * 1000:.0f} ms, ratio {ours / theirs:.2f}"
            )


TASKS = {"alerts": alerts, "false-alarms": false_alarms, "profile": profile, "timeline": timeline}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("tasks", nargs="+", choices=TASKS)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--splits", type=int, default=200)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--workers", type=int, default=0, help="parallel workers, for all queries")
    arguments = parser.parse_args()
    with psycopg.connect(autocommit=True) as db:
        db.execute("SET jit = off; SET client_min_messages = warning")
        rows_of(
            db,
            f"SELECT set_config('max_parallel_workers_per_gather', '{arguments.workers}', false)",
        )
        for task in arguments.tasks:
            TASKS[task](db, arguments)


if __name__ == "__main__":
    main()
