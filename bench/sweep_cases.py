"""The data of bench/sweep.py.

Each case makes a table `base` of id, later, malicious, family and its features. The rows that are
not `later` are for training; the others are repeated as often as scoring needs.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from load import load_set
from peer_copy import import_columns
from timing import Connection

Case = Callable[[Connection, Path, float], None]

EMBER_ROWS = 600_000
EMBER_WIDTH = 2381
EMBER_HISTOGRAMS = 512
FLOAT4_OID = 700

TOKENS = 1_000_000
TOKEN_ROWS = 100_000
GENERATED_LATER_ROWS = 20_000
FEWEST_ROWS = 200

DIGITS = "string_to_array(features::text, NULL)"
ONES = f"array_positions({DIGITS}, '1')"
AS_OBJECT = f"(SELECT coalesce(jsonb_object_agg(i, 1), '{{}}') FROM unnest({ONES}) i)"

# APIGraph's vectors in each type.
TYPES = {
    "bit": "features::bit(1159)",
    **{f"{t}[]": f"{DIGITS}::{t}[]" for t in ("boolean", "smallint", "int", "bigint", "numeric")},
    "real[]": f"{DIGITS}::real[]",
    "float8[]": f"{DIGITS}::float8[]",
    "json-array": f"to_jsonb({DIGITS}::int[])",
    "text[]": f"{ONES}::text[]",
    "jsonb": AS_OBJECT,
    "json": f"{AS_OBJECT}::json",
}
PGVECTOR_TYPES = ("vector", "halfvec", "sparsevec")


class Unavailable(Exception):
    pass


def scaled(rows: int, scale: float) -> int:
    return max(FEWEST_ROWS, round(rows * scale))


def require_set(db: Connection, folder: Path, name: str) -> None:
    if db.execute("SELECT WHERE to_regclass(%s) IS NULL", [name]).fetchone() is not None:
        load_set(db, folder, name)


def _sample(db: Connection, rows: str, features: str, scale: float) -> None:
    """A shuffled share of each part of a query's rows, with no more later rows than needed."""
    db.execute(f"""
        CREATE TABLE base AS
        SELECT id, later, malicious, family, {features}
        FROM (SELECT *, row_number() OVER (PARTITION BY later ORDER BY hashint8(id)) AS place,
                     count(*) OVER (PARTITION BY later) AS size
              FROM ({rows}) r) r
        WHERE place <= greatest({FEWEST_ROWS},
                                {scale} * CASE WHEN later THEN least(size, 50000) ELSE size END)""")


def _apps(name: str, features: str, db: Connection, folder: Path, scale: float) -> None:
    require_set(db, folder, name)
    rows = f"SELECT *, seen_at > (SELECT min(seen_at) FROM {name}) AS later FROM {name}"
    _sample(db, rows, f"{features} AS features", scale)


def _pgvector(type_name: str, db: Connection, folder: Path, scale: float) -> None:
    if db.execute("SELECT FROM pg_available_extensions WHERE name = 'vector'").fetchone() is None:
        raise Unavailable("this server lacks pgvector")
    db.execute("CREATE EXTENSION IF NOT EXISTS vector")
    _apps("apigraph", f"{DIGITS}::real[]::vector::{type_name}", db, folder, scale)


def _nsl_kdd(as_json: bool, db: Connection, folder: Path, scale: float) -> None:
    require_set(db, folder, "nsl_kdd")
    names = [column.name for column in db.execute("TABLE nsl_kdd LIMIT 0").description or ()]
    columns = ", ".join(name for name in names if name not in ("id", "part", "label"))
    rows = """SELECT *, part = 'test' AS later, label <> 'normal' AS malicious,
                     nullif(label, 'normal') AS family FROM nsl_kdd"""
    as_object = f"(SELECT to_jsonb(c) FROM (SELECT {columns}) c) AS features"
    _sample(db, rows, as_object if as_json else columns, scale)


def _ember(db: Connection, folder: Path, scale: float) -> None:
    """Dense histograms, then heavy-tailed counts of which a tenth are set. Half is malware."""
    rng = np.random.default_rng(0)
    training = scaled(EMBER_ROWS, scale)
    total = training + scaled(GENERATED_LATER_ROWS, scale)
    # Ten kinds of benign rows and ten families, which overlap.
    centres = 0.15 * rng.standard_normal((20, EMBER_WIDTH), np.float32)
    layout = np.dtype([("head", ">i4", 5), ("cells", [("size", ">i4"), ("x", ">f4")], EMBER_WIDTH)])

    db.execute("""CREATE TABLE base (id bigint, later boolean, malicious boolean, family text,
                                     features real[])""")
    for first in range(0, total, 2000):
        ids = np.arange(first, min(first + 2000, total))
        kinds = rng.integers(len(centres), size=len(ids))
        draws = centres[kinds] + rng.standard_normal((len(ids), EMBER_WIDTH), np.float32)
        values = np.exp(draws)
        values[:, EMBER_HISTOGRAMS:] *= draws[:, EMBER_HISTOGRAMS:] > 1.3
        arrays = np.empty(len(ids), layout)
        arrays["head"] = (1, 0, FLOAT4_OID, EMBER_WIDTH, 1)
        arrays["cells"]["size"], arrays["cells"]["x"] = 4, values
        family = (kinds + ord("a")).astype(np.uint8)
        features = arrays.view(f"V{layout.itemsize}")
        import_columns(db, "base", [ids, ids >= training, kinds >= 10, family, features])


def _tokens(db: Connection, folder: Path, scale: float) -> None:
    """60 tokens a row: 40 by Zipf's law, 10 of its class, and 10 that cover the vocabulary."""
    training, tokens = scaled(TOKEN_ROWS, scale), scaled(TOKENS, scale)
    db.execute(f"""
        SELECT setseed(0);
        CREATE TABLE base AS
        SELECT id::bigint, id > {training} AS later, id % 50 < 10 AS malicious,
               CASE WHEN id % 50 < 10 THEN 'f' || id % 50 END AS family,
               ARRAY(SELECT 'token_' || CASE WHEN i < 10 THEN (id * 10 + i) % {tokens}
                                             WHEN i < 20 THEN id % 50 * 20 + (random() * 60)::int
                                             ELSE ({tokens} ^ random())::int - 1 END
                     FROM generate_series(0, 59) i) AS features
        FROM generate_series(1, {training + scaled(GENERATED_LATER_ROWS, scale)}) id""")


CASES: dict[str, Case] = {
    "nsl_kdd": partial(_nsl_kdd, False),
    "apigraph": partial(_apps, "apigraph", "features"),
    "androzoo": partial(_apps, "androzoo", "features"),
    "ember": _ember,
    "tokens": _tokens,
    **{f"type-{name}": partial(_apps, "apigraph", sql) for name, sql in TYPES.items()},
    **{f"type-{name}": partial(_pgvector, name) for name in PGVECTOR_TYPES},
    "type-categories": partial(_nsl_kdd, True),
}
