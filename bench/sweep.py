#!/usr/bin/python3
"""Time every scoring and training function, by value and by name, on data of many shapes.

Each function gets 100 new rows, then ten times as many up to a million, for as long as it stays
under --seconds. The new rows span two months, and a tenth have labels. The tables show microseconds
a new row, the slowest function first; inf is a call that reached --timeout.

The case "scaling" trains and scores at APIGraph's size and ten times it.

It works in a database of its own, on the server of libpq's environment. Peak memory is read from
/proc, so the server must be on this machine. At full scale, "ember" needs some 10 GB of disk.
"""

import argparse
import json
import math
import sys
from functools import partial
from pathlib import Path

import psycopg

import sweep_scaling
from peak_memory import seconds_and_megabytes
from sweep_calls import ONCE, OVER_ROWS, SINCE, Call
from sweep_cases import CASES, Unavailable, scaled
from timing import Connection, connect, json_literal, scratch_database, seconds

SIZES = (100, 1000, 10_000, 100_000, 1_000_000)

# A quick call is timed again, so that loading the model does not count.
REPEAT_BELOW = 0.1

# The types differ only in how rows are read, which these functions show.
TYPE_FUNCTIONS = ("predict", "score", "vector_key", "profile", "fit")


class Sweep:
    """One case's table and model."""

    def __init__(self, db: Connection, options: dict[str, object], timeout: float) -> None:
        self.db = db
        self.timeout = timeout
        names = [column.name for column in db.execute("TABLE base LIMIT 0").description or ()][4:]
        self.columns = ", ".join(names)
        wide = names != ["features"]
        if wide:
            options = {**options, "columns": names}
        self.words = {"f": "s" if wide else "features", "options": json_literal(db, options)}
        self.words["source"] = f"options => {self.words['options']}"
        self.words["bare"] = f"(SELECT c FROM (SELECT {self.columns}) c)" if wide else "features"
        if wide:
            self.words["source"] += f", columns => '{{{self.columns}}}'"
        self.new_rows = 0
        self.failures = 0
        db.execute(f"""
            CREATE TABLE samples AS
                SELECT -1 - id AS id, date '2020-01-01' AS seen_at, malicious, family,
                       {self.columns}
                FROM base WHERE NOT later;
            CREATE TABLE later AS
                SELECT row_number() OVER (ORDER BY hashint8(id)) - 1 AS place, *
                FROM base WHERE later;
            DROP TABLE base;
            ALTER TABLE samples ADD PRIMARY KEY (id);
            CREATE INDEX ON samples (seen_at);
            ANALYZE samples, later""")

    def train(self, conninfo: str) -> str:
        statement = f"SELECT mdrift.train('m', 'samples', {self.words['source']})"
        with connect(conninfo) as db:
            elapsed, peak = seconds_and_megabytes(db, partial(db.execute, statement))
        self.db.execute("CREATE TABLE stored AS SELECT mdrift.get_model('m') AS model")
        ((rows, size),) = self.db.execute(
            "SELECT (SELECT count(*) FROM samples), length(model::bytea) FROM stored"
        )
        return (
            f"train on {rows:,} rows: {elapsed:.1f} s, {1e6 * elapsed / rows:,.0f} us a row, "
            f"peak {peak:,.0f} MB, model {size / 2**20:.1f} MB"
        )

    def grow(self, rows: int) -> None:
        self.db.execute(f"""
            INSERT INTO samples
            SELECT i, date {SINCE} + i / 10 % 2 * 30, CASE WHEN place % 10 = 0 THEN malicious END,
                   CASE WHEN place % 10 = 0 THEN family END, {self.columns}
            FROM generate_series({self.new_rows}, {rows - 1}) i
            JOIN later ON place = i % (SELECT count(*) FROM later) ORDER BY i""")
        self.db.execute("VACUUM ANALYZE samples")
        self.new_rows = rows

    def _run(self, call: Call) -> float:
        with self.db.transaction(force_rollback=True):
            self.db.execute(call.before.format(**self.words))
            self.db.execute(f"SET LOCAL statement_timeout = {round(1000 * self.timeout)}")
            return seconds(partial(self.db.execute, call.statement.format(**self.words)))

    def time(self, call: Call) -> float | None:
        """None if the call fails, and infinity if it times out. Its changes are rolled back."""
        try:
            first = self._run(call)
            return min(first, self._run(call)) if first < REPEAT_BELOW else first
        except psycopg.errors.QueryCanceled:
            return math.inf
        except psycopg.Error as error:
            self.failures += 1
            print(f"{call.function:19}{call.form:9}FAILED: {error.diag.message_primary}")
            return None


def time_over_rows(sweep: Sweep, calls: list[Call], sizes: list[int], limit: float) -> None:
    figures: dict[Call, list[float]] = {}
    for size in sizes:
        if calls:
            sweep.grow(size)
        timed = {call: time for call in calls if (time := sweep.time(call)) is not None}
        for call, time in timed.items():
            figures.setdefault(call, []).append(1e6 * time / size)
        calls = [call for call, time in timed.items() if time < limit]
    print(f"{'us a row, with new rows:':28}" + "".join(f"{size:12,}" for size in sizes))
    for call, row in sorted(figures.items(), key=lambda item: -item[1][-1]):
        print(f"{call.function:19}{call.form:9}" + "".join(f"{time:12,.1f}" for time in row))


def run_case(conninfo: str, name: str, args: argparse.Namespace) -> int:
    """Returns the number of calls that failed."""
    wanted = args.only or (TYPE_FUNCTIONS if name.startswith("type-") else None)
    once, over_rows = (
        [call for call in calls if not wanted or call.function in wanted]
        for calls in (ONCE, OVER_ROWS)
    )
    most = scaled(SIZES[-1], args.scale)
    with connect(conninfo) as db:
        CASES[name](db, args.data_dir, args.scale)
        sweep = Sweep(db, args.options, args.timeout)
        print(f"\n{name}: {sweep.train(conninfo)}", flush=True)
        for call in once:
            if (time := sweep.time(call)) is not None:
                print(f"{call.function:19}{call.form:9}{1e3 * time:12,.2f} ms a call", flush=True)
        time_over_rows(sweep, over_rows, [size for size in SIZES if size <= most], args.seconds)
        db.execute("SELECT mdrift.drop_model('m'); DROP TABLE samples, later, stored")
    return sweep.failures


def main() -> None:
    known = [*CASES, "scaling"]
    functions = sorted({call.function for call in (*ONCE, *OVER_ROWS)})
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data_dir", type=Path)
    parser.add_argument("cases", nargs="*", help=f'{", ".join(known)}; "types" is every type-')
    parser.add_argument("--only", nargs="+", choices=functions, metavar="FUNCTION")
    parser.add_argument("--scale", type=float, default=1, help="of the rows and the tokens")
    parser.add_argument("--seconds", type=float, default=0.3, help="inf goes on to a million")
    parser.add_argument("--timeout", type=float, default=20, help="seconds for a call; 0 is none")
    parser.add_argument("--options", type=json.loads, default={}, help="for training, as JSON")
    args = parser.parse_intermixed_args()
    if unknown := set(args.cases) - {*known, "types"}:
        parser.error(f"unknown case {min(unknown)}: choose from {', '.join(known)}")

    failures = 0
    with scratch_database() as conninfo:
        for name in known:
            group = "types" if name.startswith("type-") else name
            if args.cases and name not in args.cases and group not in args.cases:
                continue
            try:
                if name == "scaling":
                    sweep_scaling.run(conninfo, args.data_dir, args.scale, args.options)
                else:
                    failures += run_case(conninfo, name, args)
            except Unavailable as reason:
                print(f"\n{name}: skipped, {reason}")
            sys.stdout.flush()
    sys.exit(f"{failures} calls failed" if failures else 0)


if __name__ == "__main__":
    main()
