"""Scoring outside the database: rows to and from numpy in binary, with no Python for each row."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from readers import Bits
from timing import Connection

HEADER = b"PGCOPY\n\xff\r\n\0" + bytes(8)
TRAILER = b"\xff\xff"


def export_bits(db: Connection, table: str, width: int) -> tuple[NDArray[np.int64], Bits]:
    """The ids and packed features of a table, whose rows are all of one size on the wire."""
    layout = np.dtype([("id", ">i8"), ("width", ">i4"), ("bits", "u1", (width + 7) // 8)])
    # One value for the whole table: with COPY TO, psycopg would wake up for each row.
    ((data,),) = db.execute(
        f"SELECT string_agg(int8send(id) || varbit_send(features), '') FROM {table}", binary=True
    )
    rows = np.frombuffer(data, layout)
    return rows["id"], rows["bits"]


def import_columns(db: Connection, table: str, columns: Sequence[NDArray[np.generic]]) -> None:
    fields: list[tuple[str, np.dtype[np.generic]]] = [("count", np.dtype(">i2"))]
    for number, column in enumerate(columns):
        fields.append((f"size{number}", np.dtype(">i4")))
        fields.append((f"value{number}", column.dtype.newbyteorder(">")))
    rows = np.empty(len(columns[0]), fields)
    rows["count"] = len(columns)
    for number, column in enumerate(columns):
        rows[f"size{number}"], rows[f"value{number}"] = column.itemsize, column
    with db.cursor().copy(f"COPY {table} FROM STDIN (FORMAT binary)") as copy:
        copy.write(HEADER + rows.tobytes() + TRAILER)
