"""The rows and models of bench/speed.py. Each is made on first need, in SQL and in memory alike."""

import json
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np
import torch
import xgboost
from scipy.sparse import csr_matrix

import peer_torch
import readers
from load import replace_table
from tables import Table, bit_strings
from timing import connect

# An epoch's time is proportional to its rows, so a part of the pool is enough to time one.
EPOCH_ROWS = 10_240
SCAN_MONTHS = 12

# Long enough for the verdicts and the share of idle ReLUs to be those of a working model.
HCC_EPOCHS = 4
TREES = 200
TREE_OPTIONS = {"max_depth": 6, "eta": 0.2, "colsample_bytree": 0.5, "min_child_weight": 0.25}


@dataclass(frozen=True)
class Rows:
    table: str
    bits: readers.Bits
    family: readers.Names  # empty for a benign row

    def __len__(self) -> int:
        return len(self.bits)

    @cached_property
    def features(self) -> torch.Tensor:
        return torch.from_numpy(self.bits).float()

    @cached_property
    def packed(self) -> readers.Bits:
        return np.packbits(self.bits, axis=1)

    @cached_property
    def classes(self) -> torch.Tensor:
        return torch.from_numpy(np.unique(self.family, return_inverse=True)[1])


class Workbench:
    def __init__(
        self, conninfo: str, folder: Path, scale: float, repeats: int, recall: bool
    ) -> None:
        self.conninfo = conninfo
        self.db = connect(conninfo)
        self.folder = folder
        self.scale = scale
        self.repeats = repeats
        self.recall = recall
        self.trees = max(2, round(TREES * scale))

    def _store(
        self, table: str, bits: readers.Bits, family: readers.Names, most: int | None = None
    ) -> Rows:
        """Rows are shuffled, since the files keep equal rows together."""
        count = max(100, round(min(len(bits), most or len(bits)) * self.scale))
        chosen = np.random.default_rng(0).permutation(len(bits))[:count]
        rows = Rows(table, bits[chosen], family[chosen])
        columns = {"id": "bigint", "features": "varbit", "malicious": "boolean", "family": "text"}
        values = (
            (number, text, bool(name), name or None)
            for number, (text, name) in enumerate(
                zip(bit_strings(rows.bits), rows.family.tolist(), strict=True)
            )
        )
        with self.db.transaction():
            replace_table(self.db.cursor(), Table(table, columns, ("id",), values))
        self.db.execute(f"ALTER TABLE {table} SET (parallel_workers = 2)")
        return rows

    def _periods(self, first: int, end: int) -> tuple[readers.Bits, readers.Names]:
        periods = list(islice(readers.read_periods(self.folder / "apigraph"), first, end))
        return (
            np.concatenate([period.features for period in periods]),
            np.concatenate([period.family for period in periods]),
        )

    @cached_property
    def drebin(self) -> Rows:
        *_, split = readers.read_drebin(self.folder / "drebin")
        return self._store("drebin", split.train.features, split.train.family)

    @cached_property
    def pool(self) -> Rows:
        return self._store("pool", *self._periods(0, 1))

    @cached_property
    def pool_part(self) -> Rows:
        return self._store("pool_part", *self._periods(0, 1), EPOCH_ROWS)

    @cached_property
    def month(self) -> Rows:
        return self._store("month", *self._periods(1, 2))

    @cached_property
    def year(self) -> Rows:
        return self._store("year", *self._periods(1, 1 + SCAN_MONTHS))

    def model(self, method: str) -> str:
        """The name of a model of the pool. hcc keeps every row to search, as its peer does.

        "verdict" is `trees` with no families to tell apart.
        """
        options: dict[str, object] = {"method": method}
        if method == "verdict":
            options = {
                "method": "trees",
                "unknown_families": np.unique(self.pool.family)[1:].tolist(),
            }
        if self.scale != 1:
            options["trees"] = self.trees
        if method == "hcc":
            options = {"method": method, "epochs": HCC_EPOCHS, "reference_rows": len(self.pool)}
        elif method == "auto" and self.scale < 1:
            options["epochs"] = 1
        if method != "auto":
            options["calibration_rows"] = 0
        self.db.execute(
            "SELECT mdrift.train(%(name)s, %(table)s, options => %(options)s) "
            "WHERE NOT EXISTS (SELECT FROM mdrift.models WHERE name = %(name)s)",
            {"name": method, "table": self.pool.table, "options": json.dumps(options)},
        )
        return method

    @cached_property
    def peer_hcc(self) -> peer_torch.Hcc:
        """Dense products take the same time whatever the weights, so it is trained only briefly."""
        return peer_torch.train_hcc(self.pool_part.features, self.pool_part.classes, 1)

    @cached_property
    def peer_pseudo_loss(self) -> peer_torch.PseudoLoss:
        return peer_torch.PseudoLoss(self.peer_hcc, self.pool.features, self.pool.classes)

    @cached_property
    def peer_verdict(self) -> xgboost.Booster:
        """Of the same number and depth as mdrift's trees for the verdict."""
        matrix = xgboost.DMatrix(csr_matrix(self.pool.bits), self.pool.family != "")
        return xgboost.train({**TREE_OPTIONS, "objective": "binary:logistic"}, matrix, self.trees)

    @cached_property
    def peer_families(self) -> xgboost.Booster:
        """Of the same number and depth as mdrift's trees for the families."""
        malware = self.pool.family != ""
        names, labels = np.unique(self.pool.family[malware], return_inverse=True)
        ((trees,),) = self.db.execute(
            "SELECT (mdrift.describe(%s::text) #> '{sizes,trees}')::int", [self.model("trees")]
        )
        options = {
            **TREE_OPTIONS,
            "objective": "multi:softprob",
            "num_class": len(names),
            "eta": 0.5,
        }
        matrix = xgboost.DMatrix(csr_matrix(self.pool.bits[malware]), labels)
        return xgboost.train(options, matrix, (trees - self.trees) // len(names))
