#!/usr/bin/python3
"""Time a watched table beside an unwatched one, then rescore and pick.

It uses the table apigraph that bench/load.py makes, over libpq's environment, and keeps a model
called bench_watch between runs. pgbench must be on the PATH.
"""

import argparse
import os
import re
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import Any

import psycopg

Connection = psycopg.Connection[Any]

MONTH = "seen_at = '2014-01-01'"
TABLES = ("bench_plain", "bench_watched")


def prepare(db: Connection, options: str, partitioned: bool) -> None:
    if db.execute("SELECT FROM mdrift.models WHERE name = 'bench_watch'").fetchone() is None:
        db.execute(
            "SELECT mdrift.train('bench_watch', 'apigraph', until => '2013-01-01', options => %s)",
            [options],
        )
    db.execute(f"DROP TABLE IF EXISTS {', '.join(TABLES)}, bench_watched_scores CASCADE")
    for table in TABLES:
        db.execute(f"""
            CREATE TABLE {table} (id bigserial PRIMARY KEY, seen_at date DEFAULT current_date,
                                  features varbit, malicious boolean, family text)
            {"PARTITION BY RANGE (id)" if partitioned else ""}""")
        if partitioned:
            db.execute(f"CREATE TABLE {table}_all PARTITION OF {table} DEFAULT")
    db.execute("SELECT mdrift.set_source('bench_watch', 'bench_watched')")
    db.execute("SELECT mdrift.watch('bench_watch')")


def inserts_a_second(table: str, vectors: list[str], protocol: str, seconds: int) -> float:
    """Each vector has a script of its own, so that the same row is rarely scored twice running."""
    with tempfile.TemporaryDirectory() as folder:
        command = ["pgbench", "-n", f"-M{protocol}", f"-T{seconds}"]
        for number, bits in enumerate(vectors):
            script = Path(folder, f"{number}.sql")
            script.write_text(f"INSERT INTO {table} (features) VALUES (B'{bits}');\n")
            command.append(f"-f{script}")
        settings = {**os.environ, "PGOPTIONS": "-c synchronous_commit=off"}
        output = subprocess.run(command, check=True, capture_output=True, text=True, env=settings)
    return float(re.findall(r"^tps = ([\d.]+)", output.stdout, re.MULTILINE)[0])


def milliseconds(db: Connection, statement: str, before: str = "SELECT") -> float:
    times = []
    for _ in range(5):
        db.execute(before)
        started = time.perf_counter()
        db.execute(statement)
        times.append(1000 * (time.perf_counter() - started))
    return median(times)


def time_month(db: Connection) -> None:
    db.execute(f"CREATE TEMP TABLE month AS SELECT features FROM apigraph WHERE {MONTH}")
    ((rows, distinct),) = db.execute("SELECT count(*), count(DISTINCT features) FROM month")
    print(f"a month of {rows:,} rows, {distinct:,} distinct:")
    for table in TABLES:
        insert = f"INSERT INTO {table} (features) TABLE month"
        print(f"  insert into {table:14} {milliseconds(db, insert, f'TRUNCATE {table}'):7.1f} ms")

    new_version = "SELECT mdrift.save('bench_watch', mdrift.get_model('bench_watch'))"
    rescore = milliseconds(db, "SELECT mdrift.rescore('bench_watch')", new_version)
    db.execute("SELECT mdrift.prune('bench_watch', 1)")
    print(f"  rescore                    {rescore:7.1f} ms")
    pick = milliseconds(db, "SELECT * FROM mdrift.pick('bench_watch', 200)")
    print(f"  pick 200                   {pick:7.1f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=4, help="for each run of pgbench")
    parser.add_argument("--options", default="{}", help="for the first run's training, as JSON")
    parser.add_argument("--partitioned", action="store_true")
    args = parser.parse_args()

    with psycopg.connect(autocommit=True) as db:
        prepare(db, args.options, args.partitioned)
        sample = (
            f"SELECT features::text FROM apigraph WHERE {MONTH} ORDER BY md5(id::text) LIMIT 100"
        )
        vectors = [bits for (bits,) in db.execute(sample)]
        for protocol in ("simple", "prepared"):
            plain, watched = (inserts_a_second(t, vectors, protocol, args.seconds) for t in TABLES)
            print(
                f"one-row INSERTs, {protocol:8} {plain:7,.0f}/s unwatched, "
                f"{watched:7,.0f}/s watched: {watched / plain:.2f}",
                flush=True,
            )
        time_month(db)


if __name__ == "__main__":
    main()
