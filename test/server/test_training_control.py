"""Cancelling, watching and limiting a training, and what it leaves in its backend."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg
import pytest

from processes import PATIENCE, children, cpu_seconds, shown, status, wait_for

# Each query stays in its stage for many seconds, and one round of these trees takes several.
STAGES = {
    "reading": """SELECT mdrift.fit(ARRAY[i % 7], 'f' || i % 2)
                  FROM (SELECT generate_series(1, 1e10::bigint)) rows (i)""",
    "encoder": """SELECT mdrift.fit(features, family, '{"epochs": 100000, "threads": THREADS}')
                  FROM samples""",
    "trees": """SELECT mdrift.fit(features, family,
                                  '{"method": "trees", "tree_columns": 1, "threads": THREADS}')
                FROM samples""",
    "calibration": """
        SELECT mdrift.fit(ARRAY[i, -i, i % 1000], i % 2, NULL, '{"method": "trees", "trees": 1,
                          "calibration_rows": 1000000, "reference_rows": 1000000}')
        FROM generate_series(1, 200000) i""",
}
SMALL = """SELECT mdrift.fit(features[:5], i % 2, NULL, '{"epochs": 1, "trees": 1, "threads": 2}')
           FROM samples"""


def create_samples(db):
    db.execute("""
        CREATE TABLE samples AS
        SELECT i, 'f' || i % 250 AS family,
               ARRAY(SELECT hashint4(i * 1000 + k) FROM generate_series(1, 300) k) AS features
        FROM generate_series(1, 1000) i""")


@pytest.fixture(scope="module")
def watcher(module_db):
    create_samples(module_db)
    return module_db


@pytest.fixture
def trainer(server, watcher):
    with server.connect(watcher.info.dbname) as connection:
        connection.execute(f"SET application_name = mine; SET statement_timeout = '{PATIENCE}s'")
        yield connection


def thread_count(pid):
    return len(list(Path(f"/proc/{pid}/task").iterdir()))


def assert_alone(pid):
    assert thread_count(pid) == 1
    assert children(pid) == []


def start(pool, trainer, watcher, stage, threads=1):
    """Start a training, and return once it has worked in the stage for a moment."""
    pid = trainer.info.backend_pid
    running = pool.submit(trainer.execute, STAGES[stage].replace("THREADS", str(threads)))
    if stage != "reading":
        wait_for(lambda: running.done() or shown(watcher, pid).startswith(f"mdrift: {stage} "))
    before = cpu_seconds(pid)
    wait_for(lambda: running.done() or cpu_seconds(pid) > before + 0.15)
    return running


def cancel(trainer, watcher, stage, threads):
    pid = trainer.info.backend_pid
    with ThreadPoolExecutor(1) as pool:
        running = start(pool, trainer, watcher, stage, threads)
        before = cpu_seconds(pid)
        watcher.execute("SELECT pg_cancel_backend(%s)", (pid,))
        with pytest.raises(psycopg.errors.QueryCanceled, match="user request"):
            running.result()
    assert cpu_seconds(pid) - before < 1
    assert_alone(pid)


@pytest.mark.parametrize(
    ("stage", "threads"), [*((stage, 1) for stage in STAGES), ("encoder", 2), ("trees", 2)]
)
def test_cancel_within_a_second(trainer, watcher, stage, threads):
    cancel(trainer, watcher, stage, threads)
    assert shown(watcher, trainer.info.backend_pid) == "mine"
    trainer.execute(SMALL)
    assert_alone(trainer.info.backend_pid)
    assert shown(watcher, trainer.info.backend_pid) == "mine"


@pytest.mark.parametrize("stage", ["encoder", "trees"])
def test_terminate(server, trainer, watcher, stage):
    pid = trainer.info.backend_pid
    with ThreadPoolExecutor(1) as pool:
        running = start(pool, trainer, watcher, stage, threads=2)
        processes = [pid, *children(pid)]
        watcher.execute("SELECT pg_terminate_backend(%s)", (pid,))
        with pytest.raises(psycopg.OperationalError, match="administrator command"):
            running.result()
    wait_for(lambda: not any(map(status, processes)))
    assert f"(PID {pid})" not in server.log()
    watcher.execute("SELECT 1")


def test_a_killed_tree_process_is_only_an_error(trainer, watcher):
    """As when the system runs out of memory."""
    with ThreadPoolExecutor(1) as pool:
        running = start(pool, trainer, watcher, "trees")
        (child,) = children(trainer.info.backend_pid)
        os.kill(child, signal.SIGKILL)
        with pytest.raises(psycopg.errors.ExternalRoutineException, match="signal 9"):
            running.result()
    trainer.execute(SMALL)


def test_the_tree_process_ends_with_a_server_that_crashes(start_server):
    server = start_server()
    server.create_database("crashing")
    with server.connect("crashing") as db, server.connect("crashing") as watcher:
        create_samples(db)
        with ThreadPoolExecutor(1) as pool:
            start(pool, db, watcher, "trees")
            (child,) = children(db.info.backend_pid)
            # Stopped, it cannot end by failing to write to its parent.
            os.kill(child, signal.SIGSTOP)
            os.kill(db.info.backend_pid, signal.SIGKILL)
        wait_for(lambda: status(child)[:1] in ([], ["Z"]))


def test_progress_rises(trainer, watcher):
    pid = trainer.info.backend_pid
    seen = []

    def look():
        name = shown(watcher, pid)
        if name.startswith("mdrift: encoder "):
            seen.append(int(name.split()[-1].rstrip("%")))
        return len(set(seen)) >= 3

    query = """SELECT mdrift.fit(features[:5], i % 2, NULL, '{"hidden": 8, "epochs": 2000}')
               FROM samples"""
    with ThreadPoolExecutor(1) as pool:
        pool.submit(trainer.execute, query)
        wait_for(look)
        trainer.cancel()
    assert seen == sorted(seen)


def test_preloaded_with_parallel_workers(start_server):
    server = start_server({"shared_preload_libraries": "mdrift"})
    server.create_database("preloaded")
    with server.connect("preloaded") as db, server.connect("preloaded") as watcher:
        create_samples(db)
        db.execute(f"CREATE TABLE model AS {SMALL}")
        query = """SELECT sum(mdrift.drift((SELECT fit FROM model), features[:5])::numeric)
                   FROM samples"""
        db.execute("SET max_parallel_workers_per_gather = 0")
        serial = db.execute(query).fetchone()
        db.execute("""SET max_parallel_workers_per_gather = 2; SET parallel_setup_cost = 0;
                      SET parallel_tuple_cost = 0; SET min_parallel_table_scan_size = 0;
                      SET parallel_leader_participation = off""")
        assert "Workers Launched: 2" in str(db.execute(f"EXPLAIN ANALYZE {query}").fetchall())
        assert db.execute(query).fetchone() == serial

        nothing = f"{SMALL} WHERE mdrift.drift((SELECT fit FROM model), features[:5]) < 0"
        assert "Gather" in str(db.execute(f"EXPLAIN {nothing}").fetchall())
        assert db.execute(nothing).fetchone() == (None,)

        # This trains inside a worker.
        db.execute("""SELECT set_config(name, 'on', false) FROM pg_settings
                      WHERE name IN ('force_parallel_mode', 'debug_parallel_query')""")
        db.execute("ALTER TABLE samples SET (parallel_workers = 0)")
        assert "Single Copy: true" in str(db.execute(f"EXPLAIN {SMALL}").fetchall())
        assert db.execute(SMALL).fetchone() == watcher.execute("TABLE model").fetchone()

        db.execute("SET max_parallel_workers_per_gather = 0")
        cancel(db, watcher, "trees", 2)
    postmaster = (server.data / "postmaster.pid").read_text().split()[0]
    assert thread_count(postmaster) == 1


@pytest.mark.parametrize(
    "query",
    [
        # Rows without end: the refusal must come while they are read.
        """SELECT mdrift.fit(ARRAY[i], 'f' || i % 2)
           FROM (SELECT generate_series(1, 1e10::bigint)) rows (i)""",
        """SELECT mdrift.fit(features, family, '{"hidden": [8192, 8192]}') FROM samples""",
        # XGBoost's histograms, which no estimate foresees.
        """SELECT mdrift.fit(features, i % 2, NULL,
                             '{"method": "trees", "tree_depth": 16, "tree_columns": 1}')
           FROM samples""",
    ],
    ids=["rows", "network", "trees"],
)
def test_memory_limit(trainer, query):
    trainer.execute("SET mdrift.max_training_memory = '32MB'")
    with pytest.raises(psycopg.errors.ProgramLimitExceeded, match=r"max_training_memory \(32 MB"):
        trainer.execute(query)
    assert_alone(trainer.info.backend_pid)
    trainer.execute(SMALL)


def test_repeated_rows_take_no_memory(trainer):
    trainer.execute("SET mdrift.max_training_memory = '32MB'")
    (rows,) = trainer.execute("""
        SELECT mdrift.describe(mdrift.fit(features, i % 2, NULL, '{"method": "trees", "trees": 1}'))
                   -> 'sizes'
        FROM samples, generate_series(1, 2000) WHERE i <= 20""").fetchone()
    assert (rows["rows"], rows["distinct_rows"]) == (40000, 20)


def test_long_rows_take_little_more_memory_than_two_copies(trainer):
    """8 MB of numbers."""
    trainer.execute("SET mdrift.max_training_memory = '40MB'")
    options = """{"method": "hcc", "hidden": 4, "epochs": 1, "batch_size": 8, "reference_rows": 9,
                  "learning_rate": 1e-6}"""
    (rows,) = trainer.execute(f"""
        SELECT mdrift.describe(mdrift.fit(features, i % 2, NULL, '{options}'))
                   #> '{{sizes,distinct_rows}}'
        FROM generate_series(1, 2000) i, array_fill(i::real, ARRAY[1000]) features""").fetchone()
    assert rows == 2000


def test_only_a_superuser_raises_the_limit(trainer):
    trainer.execute("LOAD 'mdrift'; SET ROLE pg_read_all_data")
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        trainer.execute("SET mdrift.max_training_memory = '1TB'")
