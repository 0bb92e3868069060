#!/usr/bin/python3
"""Time the byte functions against numpy, and the compression ratio against zlib.

Both sides have the bytes in memory, and ours is timed inside a query. The connection comes from
libpq's environment.
"""

import argparse
import timeit
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path

import psycopg

import plain_bytes
from accuracy import Connection

FUNCTIONS: dict[str, Callable[[bytes], object]] = {
    "byte_histogram(data)": plain_bytes.histogram,
    "byte_histogram(data, 4, 4096)": partial(plain_bytes.histogram, n=4, buckets=4096),
    "ngrams(data, 2)": partial(plain_bytes.ngrams, n=2),
    "ngrams(data, 3)": partial(plain_bytes.ngrams, n=3),
    "ngrams(data, 4)": partial(plain_bytes.ngrams, n=4),
    "entropy(data)": plain_bytes.entropy,
    "entropy_series(data)": plain_bytes.entropy_series,
    "byte_image(data)": plain_bytes.image,
    "compression_ratio(data)": partial(zlib.compress, level=1),
}

# Small inputs are repeated until a timing covers this many bytes.
LEAST_BYTES = 5_000_000


def read_files(folder: Path, size: int) -> bytes:
    """The folder's files end to end."""
    data = bytearray()
    for path in sorted(folder.iterdir()):
        if len(data) < size and path.is_file() and not path.is_symlink():
            data += path.read_bytes()
    if len(data) < size:
        raise SystemExit(f"{folder} holds only {len(data)} bytes")
    return bytes(data[:size])


def our_seconds(db: Connection, call: str, data: bytes, calls: int) -> float:
    """The clock is read around the calls. OFFSET keeps the planner from making just one."""
    query = f"""
        SELECT extract(epoch FROM max(ended) - min(started)), count(result)
        FROM (SELECT started, mdrift.{call} AS result, clock_timestamp() AS ended
              FROM (SELECT %b AS data, clock_timestamp() AS started
                    FROM generate_series(1, {calls}) OFFSET 0) d OFFSET 0) timed"""
    return float(db.execute(query, [data], prepare=False).fetchall()[0][0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="files to take the bytes from, as in /usr/bin")
    parser.add_argument("size", type=int, help="in bytes")
    parser.add_argument("--runs", type=int, default=3, help="the fastest counts")
    parser.add_argument("--only", default="", help="functions whose call contains this")
    arguments = parser.parse_args()
    data = read_files(arguments.folder, arguments.size)
    calls = max(1, LEAST_BYTES // len(data))
    with psycopg.connect(autocommit=True) as db:
        db.execute("SET jit = off")
        for call, peer in FUNCTIONS.items():
            if arguments.only not in call:
                continue
            runs = range(arguments.runs)
            ours = min(our_seconds(db, call, data, calls) for _ in runs) / calls
            theirs = min(timeit.repeat(partial(peer, data), number=calls, repeat=len(runs))) / calls
            times = f"{ours * 1e6:10.1f} µs, peer {theirs * 1e6:10.1f} µs"
            print(f"{call:30} {times}, ratio {theirs / ours:.1f}", flush=True)


if __name__ == "__main__":
    main()
