"""How time and memory grow from APIGraph's size to ten times it."""

from functools import partial
from pathlib import Path

from peak_memory import seconds_and_megabytes
from sweep_cases import require_set, scaled
from timing import Connection, best, connect, json_literal

TIMES = 10
MOST_GROWTH = 12
PROBE_ROWS = 10_000


def _make_tables(db: Connection, scale: float) -> None:
    """Each copy sets two further bits, so that distinct vectors also grow tenfold."""
    ((rows,),) = db.execute("SELECT count(*) FROM apigraph")
    bit = "abs(hashtextextended(features::text, {}) % length(features))::int"
    changed = f"set_bit(set_bit(features, {bit.format('copy')}, 1), {bit.format('-copy')}, 1)"
    db.execute(f"""
        CREATE TABLE small AS
            SELECT features, malicious, family FROM apigraph
            ORDER BY hashint8(id) LIMIT {scaled(rows, scale)};
        CREATE TABLE large AS
            SELECT {changed} AS features, malicious, family
            FROM generate_series(1, {TIMES}) copy, small;
        CREATE TABLE probe AS
            SELECT set_bit(features, {bit.format(0)}, 1) AS features FROM small LIMIT {PROBE_ROWS};
        ANALYZE small, large, probe""")


def _measure(conninfo: str, table: str, options: dict[str, object]) -> dict[str, float]:
    """Each statement has a new backend, whose memory is then the statement's own."""
    score = f"SELECT count(mdrift.score('{table}', features)) FROM "
    with connect(conninfo) as db:
        train = f"SELECT mdrift.train('{table}', '{table}', options => {json_literal(db, options)})"
    figures = {}
    for name, statement in {"train": train, "score all": score + table}.items():
        with connect(conninfo) as db:
            figures[f"{name}, s"], figures[f"{name}, peak MB"] = seconds_and_megabytes(
                db, partial(db.execute, statement)
            )
    with connect(conninfo) as db:
        ((rows, probes, size),) = db.execute(f"""
            SELECT (SELECT count(*) FROM {table}), (SELECT count(*) FROM probe),
                   length(mdrift.get_model('{table}')::bytea)""")
        one_row = 1e6 * best(partial(db.execute, score + "probe"), 3) / probes
        db.execute(f"SELECT mdrift.drop_model('{table}')")
    return {"rows": rows, **figures, "score one row, us": one_row, "model, MB": size / 2**20}


def run(conninfo: str, folder: Path, scale: float, options: dict[str, object]) -> None:
    with connect(conninfo) as db:
        require_set(db, folder, "apigraph")
        _make_tables(db, scale)
    small, large = (_measure(conninfo, table, options) for table in ("small", "large"))
    print(f"\nscaling: at most {MOST_GROWTH} times the time and memory, and one row no slower")
    for name in small:
        print(f"{name:22}{small[name]:14,.2f}{large[name]:14,.2f}{large[name] / small[name]:8.2f}x")
