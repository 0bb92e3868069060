"""The measurements of bench/speed.py. Each returns mdrift's seconds and then its peer's."""

import json
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from psycopg import pq
from scipy.sparse import csr_matrix

import peer_copy
import peer_torch
import readers
from speed_data import Rows, Workbench
from tables import bit_strings
from timing import best, seconds

Times = tuple[float, float]

PICKS = 200
CONNECTIONS = 10


def _query(
    bench: Workbench, query: str, processes: int, into: str = "", leader: bool = True
) -> float:
    """A query's time in so many processes: parallel workers, and their leader unless it waits."""
    db = bench.db
    workers = processes - leader
    times = []
    for _ in range(bench.repeats):
        with db.transaction(force_rollback=True):
            # Scoring under the connection's own setting makes each model forget the last run.
            db.execute(f"""SELECT mdrift.predict(name, features)
                           FROM mdrift.models, (TABLE {bench.pool.table} LIMIT 10) r""")
            if bench.recall:
                db.execute("SET LOCAL mdrift.recalled_vectors TO DEFAULT")
            db.execute(f"""SET LOCAL max_parallel_workers_per_gather = {workers};
                           SET LOCAL parallel_leader_participation = {leader};
                           SET LOCAL parallel_setup_cost = 0; SET LOCAL parallel_tuple_cost = 0""")
            plan = str(db.execute(f"EXPLAIN {into} {query}").fetchall())
            if workers and f"Workers Planned: {workers}" not in plan:
                raise RuntimeError(f"no plan with {workers} workers for: {query}")
            times.append(seconds(partial(db.execute, f"{into} {query}")))
    return min(times)


def _distinct(packed: readers.Bits) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The first row of each distinct vector, and each row's place among those."""
    vectors = np.ascontiguousarray(packed).view(f"V{packed.shape[1]}").ravel().tolist()
    places: dict[bytes, int] = {}
    place = np.array([places.setdefault(vector, len(places)) for vector in vectors])
    return np.unique(place, return_index=True)[1], place


def _peer_scan(bench: Workbench, predict: Callable[[Any], Any], matrix: Any) -> float:
    """Seconds a row, for a matrix of the year's rows."""

    def each_once() -> None:
        first, place = _distinct(bench.year.packed)
        predict(matrix[first])[place]

    ways: list[Callable[[], object]] = [partial(predict, matrix)]
    if bench.recall:
        ways.append(each_once)
    return min(best(way, bench.repeats) for way in ways) / len(bench.year)


def _epoch(bench: Workbench, train: Callable[[int], object], more: int) -> float:
    """The difference between two trainings leaves out reading, setting up and finishing."""
    short, long = (best(partial(train, epochs), bench.repeats) for epochs in (1, 1 + more))
    return (long - short) / more


def _fit(bench: Workbench, rows: Rows, method: str, threads: int, epochs: int) -> None:
    labels = "family" if method == "cade" else "malicious, family"
    options = {"method": method, "epochs": epochs, "threads": threads, "calibration_rows": 0}
    bench.db.execute(
        f"SELECT mdrift.fit(features, {labels}, %s::jsonb) IS NULL FROM {rows.table}",
        [json.dumps(options)],
    )


def epoch(method: str, bench: Workbench, threads: int) -> Times:
    rows = bench.drebin if method == "cade" else bench.pool_part
    peer = peer_torch.train_cade if method == "cade" else peer_torch.train_hcc
    peer(rows.features, rows.classes, 0)  # the first optimiser imports much of PyTorch
    return (
        _epoch(bench, partial(_fit, bench, rows, method, threads), 2),
        _epoch(bench, partial(peer, rows.features, rows.classes), 2),
    )


def _scan(
    bench: Workbench, function: str, method: str, processes: int, leader: bool = True
) -> float:
    """Seconds a row."""
    call = f"mdrift.{function}('{bench.model(method)}', features)"
    query = f"SELECT sum(({call}).p_malicious) FROM {bench.year.table}"
    return _query(bench, query, processes, leader=leader) / len(bench.year)


def predict_hcc(bench: Workbench, threads: int) -> Times:
    peer = _peer_scan(bench, bench.peer_hcc.predict, bench.year.features)
    return _scan(bench, "predict", "hcc", threads), peer


def predict_trees(with_families: bool, bench: Workbench, threads: int) -> Times:
    """XGBoost gets the faster of its two layouts. Both sides name the family of malware only."""
    dense = bench.year.features.numpy()
    boosters = [bench.peer_verdict, *([bench.peer_families] if with_families else [])]
    for booster in boosters:
        booster.set_param("nthread", threads)

    def predict(matrix: Any) -> Any:
        p = boosters[0].inplace_predict(matrix, missing=0)
        if with_families:
            boosters[1].inplace_predict(matrix[p > 0.5], missing=0)
        return p

    peer = min(_peer_scan(bench, predict, matrix) for matrix in (dense, csr_matrix(dense)))
    return _scan(bench, "predict", "trees" if with_families else "verdict", threads), peer


def pick(bench: Workbench, threads: int) -> Times:
    """Both sides score each distinct vector of the month once, and none that has a label."""
    name, month, pseudo_loss = bench.model("hcc"), bench.month, bench.peer_pseudo_loss
    labelled = {row.tobytes() for row in bench.pool.packed}

    def peer() -> None:
        distinct = {row.tobytes(): i for i, row in enumerate(month.packed)}
        new = [i for vector, i in distinct.items() if vector not in labelled]
        pseudo_loss(month.features[new])[1].topk(min(PICKS, len(new)))

    bench.db.execute(f"""
        CREATE OR REPLACE VIEW pending AS TABLE {bench.pool.table}
        UNION ALL SELECT -1 - id, features, NULL, NULL FROM {month.table};
        SELECT mdrift.set_source('{name}', 'pending', id => 'id')""")
    query = f"SELECT * FROM mdrift.pick('{name}', {PICKS}, strategy => 'pseudo_loss')"
    return _query(bench, query, 1), best(peer, bench.repeats)


def month_into_table(with_loss: bool, bench: Workbench, threads: int) -> Times:
    """The peer's Python is already running, with its model loaded and its connection open."""
    db, month, model = bench.db, bench.month, bench.peer_hcc
    score = bench.peer_pseudo_loss if with_loss else lambda rows: (model.predict(rows),)

    def peer() -> None:
        width = month.bits.shape[1]
        ids, packed = peer_copy.export_bits(db, month.table, width)
        first, place = _distinct(packed) if bench.recall else (slice(None), slice(None))
        rows = torch.from_numpy(np.unpackbits(packed[first], axis=1, count=width)).float()
        p, *loss = (column.numpy()[place] for column in score(rows))
        db.execute(f"CREATE TABLE scores (id bigint, m boolean, p real{', loss real' * with_loss})")
        peer_copy.import_columns(db, "scores", [ids, p > 0.5, p, *loss])

    peer_times = []
    for _ in range(bench.repeats):
        with db.transaction(force_rollback=True):
            peer_times.append(seconds(peer))
    call = f"mdrift.{'score' if with_loss else 'predict'}('{bench.model('hcc')}', features)"
    query = f"SELECT id, s.* FROM {month.table}, {call} s"
    return _query(bench, query, threads, "CREATE TABLE scores AS"), min(peer_times)


def _pgbench(bench: Workbench, table: str, protocol: str, clients: int) -> float:
    """Each row is one of a hundred vectors with two random bits set, so hardly any repeats."""
    settings = f"{os.environ.get('PGOPTIONS', '')} -c synchronous_commit=off"
    length = "-T1" if bench.scale >= 1 else "-t100"
    with tempfile.TemporaryDirectory() as folder:
        command = ["pgbench", "-n", f"-M{protocol}", length, f"-c{clients}", f"-j{clients}"]
        for number, bits in enumerate(bit_strings(bench.month.bits[:100])):
            script = Path(folder, f"{number}.sql")
            script.write_text(
                f"\\set a random(0, {len(bits) - 1})\n\\set b random(0, {len(bits) - 1})\n"
                f"INSERT INTO {table} (features) "
                f"VALUES (set_bit(set_bit(B'{bits}', :a, 1), :b, 1));\n"
            )
            command.append(f"-f{script}")
        output = subprocess.check_output(
            [*command, bench.conninfo], text=True, env={**os.environ, "PGOPTIONS": settings}
        )
    return 1 / float(re.findall(r"^tps = ([\d.]+)", output, re.MULTILINE)[0])


def inserts(protocol: str, partitioned: bool, bench: Workbench, clients: int) -> Times:
    db, name = bench.db, bench.model("auto")
    for table in ("watched", "plain"):
        db.execute(f"""
            CREATE TABLE {table} (id bigserial PRIMARY KEY, seen_at date DEFAULT current_date,
                                  features varbit, malicious boolean, family text)
            {"PARTITION BY RANGE (id)" if partitioned else ""}""")
        if partitioned:
            db.execute(f"CREATE TABLE {table}_all PARTITION OF {table} DEFAULT")
    db.execute(f"SELECT mdrift.set_source('{name}', 'watched'); SELECT mdrift.watch('{name}')")
    watched, plain = (
        min(_pgbench(bench, table, protocol, clients) for _ in range(bench.repeats))
        for table in ("watched", "plain")
    )
    db.execute(f"SELECT mdrift.unwatch('{name}')")
    db.execute("DROP TABLE watched, plain, watched_scores CASCADE")
    return watched, plain


def first_score(bench: Workbench, threads: int) -> Times:
    """Through libpq itself, because psycopg's own work would add to the time to connect."""
    (bits,) = bit_strings(bench.month.bits[:1])
    query = f"SELECT * FROM mdrift.score('{bench.model('auto')}', B'{bits}')".encode()

    def visit() -> Times:
        started = time.perf_counter()
        connection = pq.PGconn.connect(bench.conninfo.encode())
        connected = time.perf_counter()
        result = connection.exec_(query)
        scored = time.perf_counter()
        connection.finish()
        if result.ntuples != 1:
            raise RuntimeError(result.error_message.decode())
        return scored - connected, connected - started

    scoring, connecting = zip(*(visit() for _ in range(CONNECTIONS * bench.repeats)), strict=True)
    return min(scoring), min(connecting)


def parallel_scan(bench: Workbench, workers: int) -> Times:
    return _scan(bench, "score", "auto", workers, leader=False), _scan(bench, "score", "auto", 1)
