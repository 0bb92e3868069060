"""What the timing benchmarks share: a clock, and a database that lasts for one run."""

import json
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import psycopg
from psycopg import sql
from psycopg.conninfo import make_conninfo

Connection = psycopg.Connection[Any]


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def best(work: Callable[[], object], repeats: int) -> float:
    """The shortest time, since whatever else the machine does can only add to it."""
    return min(seconds(work) for _ in range(repeats))


def connect(conninfo: str) -> Connection:
    """Statements are never prepared, so that each is planned under the settings of its moment.

    No scores are remembered, so that timing the same rows again times the same work.
    """
    db = psycopg.connect(conninfo, autocommit=True, prepare_threshold=None)
    db.execute("""SET max_parallel_workers_per_gather = 0; SET client_min_messages = error;
                  SET mdrift.recalled_vectors = 1""")
    return db


def json_literal(db: Connection, value: object) -> str:
    return sql.Literal(json.dumps(value)).as_string(db)


@contextmanager
def scratch_database() -> Iterator[str]:
    """The conninfo of a new database with the extension, on the server of libpq's environment."""
    name = f"mdrift_bench_{os.getpid()}"
    with psycopg.connect(autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}")
        try:
            conninfo = make_conninfo(dbname=name)
            with connect(conninfo) as db:
                db.execute("CREATE EXTENSION mdrift")
            yield conninfo
        finally:
            admin.execute(f"DROP DATABASE {name} WITH (FORCE)")
