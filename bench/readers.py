"""Readers for the public data sets, from their published files into numpy arrays.

Each takes the folder of its own set and keeps the files' row order. docs/data.md has the sources.
"""

import csv
import json
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

DREBIN_FAMILIES = (
    "FakeInstaller",
    "DroidKungFu",
    "Plankton",
    "GinMaster",
    "BaseBridge",
    "Iconosys",
    "Kmin",
    "FakeDoc",
)
BIG2015_FAMILIES = (
    "Ramnit",
    "Lollipop",
    "Kelihos_ver3",
    "Vundo",
    "Simda",
    "Tracur",
    "Kelihos_ver1",
    "Obfuscator.ACY",
    "Gatak",
)
BIG2015_FOLDS = 5
NSL_KDD_FILES = {"train": "KDDTrain+_20Percent.txt", "test": "KDDTest+.txt"}

Bits = NDArray[np.uint8]
Names = NDArray[np.str_]
Column = NDArray[np.int64] | NDArray[np.float64] | Names


@dataclass(frozen=True)
class Period:
    """The Android apps of a month, or of a pool of months that begins at `start`."""

    start: date
    features: Bits
    malicious: NDArray[np.bool_]
    family: Names  # empty for a benign app


@dataclass(frozen=True)
class DrebinPart:
    features: Bits
    family: Names


@dataclass(frozen=True)
class DrebinSplit:
    """A training and a test part. Only the test part has `new_family`."""

    number: int
    new_family: str
    feature_names: list[str]
    train: DrebinPart
    test: DrebinPart


@dataclass(frozen=True)
class Connections:
    """A part of NSL-KDD. Its columns are integers, rates or text."""

    columns: dict[str, Column]
    label: Names


@dataclass(frozen=True)
class Big2015:
    feature_names: list[str]
    features: NDArray[np.float32]
    family: Names
    fold: NDArray[np.int64]


@dataclass(frozen=True)
class CallSequences:
    """Each sequence holds indexes into `api_names`."""

    api_names: list[str]
    calls: list[NDArray[np.int16]]
    family: Names


def _matching(folder: Path, pattern: str) -> list[Path]:
    paths = sorted(folder.glob(pattern))
    if not paths:
        raise FileNotFoundError(f"{folder} has no file like {pattern}")
    return paths


def _csv_rows(path: Path) -> list[list[str]]:
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


def _zipped_lines(path: Path) -> list[str]:
    with zipfile.ZipFile(path) as archive:
        return archive.read(path.with_suffix(".txt").name).decode().splitlines()


def _bits(matrix: NDArray[np.generic], path: Path) -> Bits:
    bits = matrix.astype(np.uint8)
    if bits.max(initial=0) > 1 or not np.array_equal(bits, matrix):
        raise ValueError(f"{path} has features other than 0 and 1")
    return bits


def read_periods(folder: Path) -> Iterator[Period]:
    """Read APIGraph or AndroZoo, oldest period first."""
    for path in _matching(folder, "????-??*_selected.npz"):
        with np.load(path) as file:
            malicious = file["y_train"] > 0
            names = file["y_mal_family"]
            features = _bits(file["X_train"], path)
        family = np.zeros(len(malicious), dtype=names.dtype)
        family[malicious] = names
        yield Period(date.fromisoformat(f"{path.name[:7]}-01"), features, malicious, family)


def read_period_feature_names(folder: Path) -> list[str]:
    """Read the names of APIGraph's or AndroZoo's features; none if the folder lacks their file."""
    path = min(folder.glob("*_training_features.json"), default=None)
    positions: dict[str, int] = json.loads(path.read_bytes()) if path else {}
    return sorted(positions, key=positions.__getitem__)


def read_drebin(folder: Path) -> Iterator[DrebinSplit]:
    """Read every split that the folder has."""
    families = np.array(DREBIN_FAMILIES)
    for path in _matching(folder, "drebin_new_[0-7].npz"):
        number = int(path.stem[-1])
        names = folder / f"drebin_new{number}_train_selected_features.txt"
        with np.load(path) as file:
            train, test = (
                DrebinPart(_bits(file[f"X_{part}"], path), families[file[f"y_{part}"]])
                for part in ("train", "test")
            )
        feature_names = names.read_text(encoding="utf-8").splitlines()
        yield DrebinSplit(number, DREBIN_FAMILIES[number], feature_names, train, test)


def read_nsl_kdd(folder: Path, part: str) -> Connections:
    """Read the part "train" or "test", without the difficulty column, which is no feature."""
    fields = _csv_rows(folder / "Field Names.csv")
    cells = np.array(_csv_rows(folder / NSL_KDD_FILES[part]))
    columns: dict[str, Column] = {}
    for index, (name, kind) in enumerate(fields):
        column = cells[:, index]
        if kind != "symbolic":
            column = column.astype(np.float64 if name.endswith("_rate") else np.int64)
        columns[name] = column
    return Connections(columns, cells[:, len(fields)])


def read_big2015(folder: Path) -> Big2015:
    header, *rows = _csv_rows(folder / "sorted-train-features-combined.csv")
    classes = {name: int(n) for name, n in _csv_rows(folder / "sorted-train-labels.csv")[1:]}
    return Big2015(
        feature_names=header[1:],
        features=np.array([row[1:] for row in rows], dtype=np.float32),
        family=np.array([BIG2015_FAMILIES[classes[row[0]] - 1] for row in rows]),
        fold=np.arange(len(rows), dtype=np.int64) % BIG2015_FOLDS,
    )


def read_malapi(folder: Path) -> CallSequences:
    pairs = (line.split("=") for line in (folder / "ApiIndex.txt").read_text("utf-8").split())
    names = {int(index): name for name, index in pairs}
    sequences = _zipped_lines(folder / "100_calls.zip")
    return CallSequences(
        # The published index skips a few numbers.
        api_names=[names.get(index, f"api_{index}") for index in range(max(names) + 1)],
        calls=[np.fromstring(line, dtype=np.int16, sep=",") for line in sequences],
        family=np.array(_zipped_lines(folder / "100_types.zip")),
    )
