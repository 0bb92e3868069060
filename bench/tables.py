"""The tables that each public data set becomes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

import readers

Row = Sequence[object]


@dataclass(frozen=True)
class Table:
    name: str
    columns: dict[str, str]  # name and SQL type
    key: tuple[str, ...]
    rows: Iterable[Row]


def _samples(name: str, columns: dict[str, str], rows: Iterable[Row]) -> Table:
    """A table whose rows get an id, counted from 1."""
    numbered = ((number, *row) for number, row in enumerate(rows, 1))
    return Table(name, {"id": "bigint", **columns}, ("id",), numbered)


def _feature_names(name: str, names: Sequence[str]) -> Table:
    columns = {"position": "int", "name": "text"}
    return Table(f"{name}_features", columns, ("position",), enumerate(names, 1))


def bit_strings(features: readers.Bits) -> Iterator[str]:
    return (row.tobytes().decode() for row in features + np.uint8(ord("0")))


def _periods(name: str, folder: Path) -> Iterator[Table]:
    columns = {"seen_at": "date", "features": "varbit", "malicious": "boolean", "family": "text"}
    rows = (
        (period.start, bits, malicious, family or None)
        for period in readers.read_periods(folder)
        for bits, malicious, family in zip(
            bit_strings(period.features),
            period.malicious.tolist(),
            period.family.tolist(),
            strict=True,
        )
    )
    yield _samples(name, columns, rows)
    if names := readers.read_period_feature_names(folder):
        yield _feature_names(name, names)


def _drebin(folder: Path) -> Iterator[Table]:
    splits = list(readers.read_drebin(folder))
    rows = (
        (split.number, part_name, bits, family)
        for split in splits
        for part_name, part in (("train", split.train), ("test", split.test))
        for bits, family in zip(bit_strings(part.features), part.family.tolist(), strict=True)
    )
    yield _samples(
        "drebin", {"split": "int", "part": "text", "features": "varbit", "family": "text"}, rows
    )
    yield Table(
        "drebin_features",
        {"split": "int", "position": "int", "name": "text"},
        ("split", "position"),
        ((split.number, *named) for split in splits for named in enumerate(split.feature_names, 1)),
    )


def _nsl_kdd(folder: Path) -> Iterator[Table]:
    parts = {name: readers.read_nsl_kdd(folder, name) for name in readers.NSL_KDD_FILES}
    sql_types = {"i": "bigint", "f": "real", "U": "text"}
    features = {name: sql_types[c.dtype.kind] for name, c in parts["train"].columns.items()}
    rows = (
        (name, *row)
        for name, part in parts.items()
        for row in zip(*(c.tolist() for c in (*part.columns.values(), part.label)), strict=True)
    )
    yield _samples("nsl_kdd", {"part": "text", **features, "label": "text"}, rows)


def _big2015(folder: Path) -> Iterator[Table]:
    data = readers.read_big2015(folder)
    rows = zip(data.fold.tolist(), data.features.tolist(), data.family.tolist(), strict=True)
    yield _samples("big2015", {"fold": "int", "features": "real[]", "family": "text"}, rows)
    yield _feature_names("big2015", data.feature_names)


def _malapi(folder: Path) -> Iterator[Table]:
    data = readers.read_malapi(folder)
    # The names are identifiers, so they need no quoting. psycopg's lists are far slower than this.
    names = np.array(data.api_names, dtype=object)
    arrays = ("{" + ",".join(names[calls]) + "}" for calls in data.calls)
    rows = zip(arrays, data.family.tolist(), strict=True)
    yield _samples("malapi", {"calls": "text[]", "family": "text"}, rows)


# A set's name is also the name of its folder and of its main table.
SETS: dict[str, Callable[[Path], Iterator[Table]]] = {
    "apigraph": partial(_periods, "apigraph"),
    "androzoo": partial(_periods, "androzoo"),
    "drebin": _drebin,
    "nsl_kdd": _nsl_kdd,
    "big2015": _big2015,
    "malapi": _malapi,
}
