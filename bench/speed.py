#!/usr/bin/env python3
"""Time mdrift through SQL beside its peers, on the same networks, rows and number of threads.

A ratio is the peer's time over mdrift's, so higher is better. In a scan, mdrift's two threads are
the backend and one parallel worker, and in pgbench two clients; pick always runs in one backend.

mdrift scores a repeated vector once, so each peer does too where that is faster for it. Every timed
run starts with no scores remembered. With --no-recall, both sides score every row.

It needs the sets apigraph and drebin of docs/data.md, PyTorch, XGBoost and pgbench. It works in a
database of its own, on the server of libpq's environment. `make bench` provides all but the data.
"""

import argparse
import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch
import xgboost

import peer_torch
import speed_rows as rows
from speed_data import Workbench
from timing import scratch_database


@dataclass(frozen=True)
class Row:
    measure: Callable[[Workbench, int], rows.Times]
    unit: str
    peer: str
    target: float
    threads: tuple[int, ...] = (1, 2)


ROWS = {
    "epoch-cade": Row(partial(rows.epoch, "cade"), "ms", "PyTorch", 2),
    "epoch-hcc": Row(partial(rows.epoch, "hcc"), "ms", "PyTorch", 2),
    "predict-hcc": Row(rows.predict_hcc, "us/row", "PyTorch", 2),
    "predict-trees": Row(partial(rows.predict_trees, True), "us/row", "XGBoost", 2),
    "predict-verdict": Row(partial(rows.predict_trees, False), "us/row", "XGBoost", 2),
    "pick": Row(rows.pick, "ms", "PyTorch", 4),
    "month-predict": Row(partial(rows.month_into_table, False), "ms", "export, PyTorch, COPY", 5),
    "month-score": Row(partial(rows.month_into_table, True), "ms", "export, PyTorch, COPY", 5),
    "insert-simple": Row(partial(rows.inserts, "simple", False), "us/row", "unwatched", 1 / 3),
    "insert-prepared": Row(partial(rows.inserts, "prepared", False), "us/row", "unwatched", 1 / 3),
    "insert-partition": Row(
        partial(rows.inserts, "prepared", True), "us/row", "unwatched", 1 / 3, (1,)
    ),
    "first-score": Row(rows.first_score, "ms", "connecting", 1 / 5, (1,)),
    "parallel-scan": Row(rows.parallel_scan, "us/row", "one backend", 1.7, (2,)),
}

UNITS = {"ms": 1e3, "us/row": 1e6}
LINE = "{:17}{:>8}{:>10}{:>10} {:7}{:>7}{:>7}  {:7}{}"


def report(name: str, threads: int, times: rows.Times) -> None:
    row = ROWS[name]
    ratio = times[1] / times[0]
    # The difference between two very short trainings can be negative.
    verdict = "noise" if min(times) <= 0 else "met" if ratio >= row.target else "MISSED"
    figures = (f"{time * UNITS[row.unit]:,.2f}" for time in times)
    cells = (row.unit, f"{ratio:.2f}", f"{row.target:.2f}", verdict, row.peer)
    print(LINE.format(name, threads, *figures, *cells), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_dir", type=Path)
    parser.add_argument("rows", nargs="*", help=f"names or their beginnings: {', '.join(ROWS)}")
    parser.add_argument("--threads", type=int, choices=(1, 2), help="default: both")
    parser.add_argument("--repeats", type=int, default=3, help="the best counts (default: 3)")
    parser.add_argument("--scale", type=float, default=1, help="of the rows, for a quick check")
    parser.add_argument("--no-recall", action="store_true", help="score repeated vectors again")
    args = parser.parse_intermixed_args()
    if unknown := [given for given in args.rows if not any(n.startswith(given) for n in ROWS)]:
        parser.error(f"unknown row {unknown[0]}: choose from {', '.join(ROWS)}")
    if args.repeats < 1 or not 0 < args.scale <= 1:
        parser.error("repeats must be at least 1, and scale above 0 and at most 1")

    with scratch_database() as conninfo:
        bench = Workbench(conninfo, args.data_dir, args.scale, args.repeats, not args.no_recall)
        print(
            f"PostgreSQL {bench.db.info.server_version // 10000}, PyTorch {torch.__version__}, "
            f"XGBoost {xgboost.__version__}, {os.cpu_count()} processors, "
            f"load {os.getloadavg()[0]:.1f}, scale {args.scale:g}"
        )
        print(LINE.format("work", "threads", "mdrift", "peer", "", "ratio", "target", "", "peer"))
        for name, row in ROWS.items():
            for threads in row.threads:
                if name.startswith(tuple(args.rows) or "") and args.threads in (None, threads):
                    peer_torch.use_threads(threads)
                    report(name, threads, row.measure(bench, threads))


if __name__ == "__main__":
    main()
