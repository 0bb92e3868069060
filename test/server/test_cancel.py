"""Every long call notices a cancel. test_training_control.py has the stages of training."""

import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from psycopg import errors

from loop_support import COLUMNS, one
from processes import cpu_seconds

# Below some tens of thousands of rows no call takes a second, so only `make test-long` sets this.
ROWS = int(os.environ.get("MDRIFT_CANCEL_ROWS", "0"))
OPTIONS = '{"hidden": [16], "epochs": 1, "trees": 5}'
CALLS = [
    "SELECT sum((mdrift.score('m', features)).drift) FROM samples",
    "SELECT count(*) FROM mdrift.pick('m', 1000, audit => 100)",
    "SELECT mdrift.deploy('m', 2), mdrift.rescore('m')",
    "INSERT INTO samples SELECT -id, seen_at, features FROM samples",
    "SELECT count(*) FROM mdrift.compare_versions('m', 1, 2)",
    "SELECT count(*) FROM mdrift.candidate_families('m')",
    "SELECT mdrift.traits('m', features) FROM samples",
    "SELECT count(*) FROM samples, mdrift.explain('m', features) WHERE id % 200 = 0",
    "SELECT count(*) FROM mdrift.moved_features('m')",
    "SELECT mdrift.sampling_bias(features, id % 2 = 0) FROM samples",
    "SELECT length(mdrift.report('m'))",
    f"SELECT count(*) FROM mdrift.backtest('samples', '2020-02-01', 20, options => '{OPTIONS}')",
]


@pytest.fixture(scope="module")
def lab(module_db):
    """One row in ten is labelled, in January. Of the others, a third lie far from those."""
    module_db.execute(f"""
        CREATE TABLE samples ({COLUMNS});
        INSERT INTO samples
        SELECT i, date '2020-01-01' + 31 * (i % 10 > 0)::int + 30 * (i % 10 > 5)::int,
               ARRAY(SELECT hashint4(i * 50 + k) % 10 + 3 * (i % 20 = 0)::int
                            + 40 * (i % 10 > 6 AND k % 9 = i % 9)::int
                     FROM generate_series(1, 50) k),
               CASE WHEN i % 10 = 0 THEN i % 20 = 0 END
        FROM generate_series(1, {ROWS or 6000}) i;
        SELECT mdrift.train('m', 'samples', options => '{OPTIONS}'), mdrift.watch('m'),
               mdrift.retrain('m', deploy => false);
        SET max_parallel_workers_per_gather = 0; SET jit = off""")
    return module_db


def test_statement_timeout(lab):
    for call in CALLS:
        before = cpu_seconds(lab.info.backend_pid)
        with pytest.raises(errors.QueryCanceled), lab.transaction():
            lab.execute("SET LOCAL statement_timeout = 5")
            lab.execute(f"{call};" * 20)
        assert cpu_seconds(lab.info.backend_pid) - before < 1, call


def test_a_cancelled_index_build_is_not_kept(lab, server):
    lab.execute("""
        CREATE TABLE wide AS
        SELECT mdrift.fit(ARRAY(SELECT hashint4(i * 200 + k) FROM generate_series(1, 200) k), i % 2,
                          NULL, '{"method": "trees", "trees": 1, "calibration_rows": 0}') AS model
        FROM generate_series(1, 4000) i""")
    drift = "SELECT mdrift.drift(model, array_fill(1, '{200}')) FROM wide"
    cached = "SELECT sum(total_bytes) FROM pg_backend_memory_contexts WHERE name = 'mdrift model'"
    with server.connect(lab.info.dbname) as calm, server.connect(lab.info.dbname) as hurried:
        for milliseconds in range(1, 12):
            hurried.execute("SELECT mdrift.describe(model) FROM wide")
            try:
                with hurried.transaction():
                    hurried.execute(f"SET LOCAL statement_timeout = {milliseconds}; {drift}")
            except errors.QueryCanceled:
                hurried.execute("ROLLBACK")
        assert one(hurried, drift) == one(calm, drift)
        assert one(hurried, cached) == one(calm, cached)


@pytest.mark.skipif(not ROWS, reason="make test-long runs it")
@pytest.mark.parametrize("call", CALLS)
def test_no_second_passes_without_a_check_for_interrupts(lab, server, call):
    """A request to log memory contexts is answered where a cancel would be, but ends nothing."""
    pid, longest = lab.info.backend_pid, 0
    with (
        server.connect() as asker,
        (server.folder / "log").open(errors="replace") as log,
        lab.transaction(force_rollback=True),
        ThreadPoolExecutor(1) as pool,
    ):
        start = cpu_seconds(pid)
        running = pool.submit(lab.execute, call)
        while not running.done():
            log.seek(0, os.SEEK_END)
            before = cpu_seconds(pid)
            asker.execute("SELECT pg_log_backend_memory_contexts(%s)", [pid])
            while not log.read() and not running.done():
                time.sleep(0.01)
            longest = max(longest, cpu_seconds(pid) - before)
            time.sleep(0.1)
        running.result()
    print(f"{cpu_seconds(pid) - start:.1f} s of work, longest wait {longest:.2f} s: {call}")
    assert longest < 1
