"""Kills of the server, and many clients at once. `make test-long` runs these at full size."""

import itertools
import os
import random
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psycopg
import pytest

from loop_support import add, column, notices, one, train, wrong_scores
from processes import children, shown, status, wait_for

KILLS = int(os.environ.get("MDRIFT_KILLS", "2"))
SOAK_SECONDS = float(os.environ.get("MDRIFT_SOAK_SECONDS", "4"))
COPY_ROWS = 1500
SMALL = '{"hidden": [16], "epochs": 20, "trees": 5}'


@pytest.fixture
def victim(start_server):
    started = start_server({"restart_after_crash": "off"})
    started.create_database("live")
    with started.connect("live") as db:
        train(db, watch=True, options=SMALL)
    return started


def kill(server, backend, whole):
    """SIGKILL for every process of the server, or for one backend, which ends the others."""
    postmaster = int((server.data / "postmaster.pid").read_text().split()[0])
    processes = [postmaster, *children(postmaster)]
    for pid in processes if whole else [backend]:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    wait_for(lambda: not any(status(pid) for pid in processes))


def killed_during(server, work, under_way):
    """Repeat `work` until a kill at a random moment. Yields a connection after each recovery."""
    delays = random.Random(1)

    def repeat(db):
        with pytest.raises(psycopg.OperationalError, match=r"closed|terminat|EOF|connection"):
            while True:
                work(db)

    for number in range(KILLS):
        with (
            server.connect("live") as db,
            server.connect("live") as watcher,
            ThreadPoolExecutor(1) as pool,
        ):
            pid = db.info.backend_pid
            running = pool.submit(repeat, db)
            try:
                wait_for(lambda pid=pid: under_way(watcher, pid))
                time.sleep(delays.uniform(0, 0.5))
            finally:
                kill(server, pid, whole=number % 2 == 0)
            running.result()
        server.start()
        with server.connect("live") as recovered:
            yield recovered
    assert server.log().count("automatic recovery in progress") == KILLS


def test_kills_during_training(victim):
    committed = [1]
    for db in killed_during(
        victim,
        lambda db: committed.append(one(db, "SELECT mdrift.retrain('m')")),
        lambda watcher, pid: shown(watcher, pid).startswith("mdrift:"),
    ):
        # The cast verifies each checksum, and decodes the model.
        stored = column(
            db,
            """SELECT version FROM mdrift.model_versions
               WHERE mdrift.get_model(name, version)::bytea::mdrift.model IS NOT NULL ORDER BY 1""",
        )
        assert stored == list(range(1, len(stored) + 1))
        assert len(stored) - committed[-1] in (0, 1)
        committed.append(one(db, "SELECT mdrift.retrain('m'), mdrift.rescore('m')")[0])
        assert wrong_scores(db) == 0


def test_kills_during_a_watched_copy(victim):
    batches, committed = itertools.count(1), set()

    def copy(db):
        batch = next(batches)
        with db.cursor().copy("COPY samples (id, features) FROM STDIN") as target:
            for i in range(batch * COPY_ROWS, (batch + 1) * COPY_ROWS):
                target.write_row((i, f"{{{i % 7},{i % 11},{i % 13 / 13}}}"))
        committed.add(batch)

    def copying(watcher, pid):
        query = "SELECT query LIKE 'COPY%%' FROM pg_stat_activity WHERE pid = %s"
        return committed and one(watcher, query, pid)

    for db in killed_during(victim, copy, copying):
        stored = dict(
            db.execute(f"SELECT id / {COPY_ROWS}, count(*) FROM samples WHERE id > 600 GROUP BY 1")
        )
        assert committed <= set(stored)
        assert set(stored.values()) == {COPY_ROWS}
        assert wrong_scores(db) == 0


def memory(db):
    """Bytes in memory contexts other than the bounded cache of models, and private bytes in all."""
    contexts, cache = one(
        db,
        """SELECT sum(total_bytes)::bigint,
                  coalesce(sum(total_bytes) FILTER (WHERE name = 'mdrift model'), 0)::bigint
           FROM pg_backend_memory_contexts""",
    )
    fields = Path(f"/proc/{db.info.backend_pid}/status").read_text().split()
    return contexts - cache, int(fields[fields.index("RssAnon:") + 1]) * 1024 - cache


def test_inserts_beside_retraining_deploying_and_rescoring(db, server):
    train(db, watch=True, options=SMALL)
    ids = itertools.count(603, 3)
    latest = "(SELECT max(version) FROM mdrift.model_versions)"

    def insert(client):
        first = next(ids)
        add(client, first, first + 2)

    def statement(text):
        return lambda client: client.execute(text)

    others = [
        "SELECT mdrift.retrain('m')",
        "SELECT mdrift.retrain('m', deploy => false)",
        f"SELECT mdrift.deploy('m', greatest({latest} - (random() * 3)::int, 1))",
        "SELECT mdrift.rescore('m')",
        "SELECT mdrift.rescore('m', since => '2020-02-01')",
        """UPDATE samples SET features[3] = random()
           WHERE id = (SELECT max(id) - (random() * 50)::int FROM samples)""",
    ]

    def run(work, pause):
        """Half the time warms the caches, and the other half must add no memory."""
        with server.connect(db.info.dbname) as client:
            warnings, sizes, rounds = notices(client), [], 0
            for _ in range(2):
                end = time.monotonic() + SOAK_SECONDS / 2
                while time.monotonic() < end:
                    work(client)
                    rounds += 1
                    time.sleep(pause)
                sizes.append(memory(client))
        assert [message for message in warnings if "not deployed" not in message] == []
        return rounds, sizes[1][0] - sizes[0][0], sizes[1][1] - sizes[0][1]

    clients = [(insert, 0.05)] * 8 + [(statement(text), 0.5) for text in others]
    with ThreadPoolExecutor(len(clients)) as pool:
        rounds, contexts, private = zip(*pool.map(run, *zip(*clients, strict=True)), strict=True)
    print(f"rounds {rounds}\ngrowth of contexts {contexts}\ngrowth of private memory {private}")
    assert max(contexts) < 2**20 and max(private) < 32 * 2**20
    assert one(db, "SELECT count(*) FROM samples") == 600 + 3 * sum(rounds[:8])
    assert wrong_scores(db) == 0
