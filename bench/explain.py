#!/usr/bin/python3
"""Measure explanations and candidate families, through SQL, on the table drebin of load.py.

Models are kept in the table explain_models; drop it to train them again. The connection comes from
libpq's environment. docs/explanations.md has the results.
"""

import argparse
import random
import time
from collections.abc import Callable
from dataclasses import dataclass
from statistics import mean
from typing import Any

import psycopg
from psycopg.rows import TupleRow

Figures = dict[str, float]


@dataclass(frozen=True)
class Run:
    """One model, and the test rows of its split in the temporary table `scored`."""

    db: psycopg.Connection[TupleRow]
    split: int
    method: str
    seed: int

    def query(self, text: str, **parameters: object) -> list[Any]:
        names = {"split": self.split, "method": self.method, "seed": self.seed}
        cursor = self.db.execute(text, {**names, **parameters})
        return cursor.fetchall() if cursor.description else []

    def prepare(self, alpha: float) -> None:
        self.db.execute("""
            CREATE TABLE IF NOT EXISTS explain_models (
                split int, method text, seed int, model bytea, PRIMARY KEY (split, method, seed));
            DROP TABLE IF EXISTS pg_temp.chosen, pg_temp.scored""")
        key = "(split, method, seed) = (%(split)s, %(method)s, %(seed)s)"
        if not self.query(f"SELECT 1 FROM explain_models WHERE {key}"):
            self.query("""
                INSERT INTO explain_models
                SELECT %(split)s, %(method)s::text, %(seed)s::int, mdrift.fit(features, family,
                    jsonb_build_object('method', %(method)s::text, 'seed', %(seed)s::int))
                FROM drebin WHERE split = %(split)s AND part = 'train'""")
        self.query(
            f"""
            CREATE TEMP TABLE chosen AS
            SELECT mdrift.configure(model::mdrift.model,
                                    jsonb_build_object('drift_alpha', %(alpha)s::float8)) AS m
            FROM explain_models WHERE {key}""",
            alpha=alpha,
        )
        self.query("""
            CREATE TEMP TABLE scored AS
            SELECT id, features, s.is_drift, family NOT IN (
                SELECT family FROM drebin WHERE split = %(split)s AND part = 'train') AS is_new
            FROM chosen, drebin, mdrift.score(m, features) s
            WHERE split = %(split)s AND part = 'test'""")
        self.db.execute("ANALYZE chosen, scored")

    def rescore(self, rows: list[str]) -> list[tuple[float, bool]]:
        return self.query(
            """SELECT s.drift, s.is_drift
               FROM chosen, unnest(%(rows)s::varbit[]) WITH ORDINALITY r (features, n),
                    mdrift.score(m, features) s ORDER BY n""",
            rows=rows,
        )


def _flipped(bits: str, positions: list[int]) -> str:
    flip = set(positions)
    return "".join("10"[int(bit)] if at in flip else bit for at, bit in enumerate(bits, 1))


def edits(run: Run) -> Figures:
    """Apply the explanation of each flagged row of the new family, and score the row again."""
    rows = run.query("""
        SELECT features::text, e.*
        FROM chosen, scored, LATERAL (
            SELECT coalesce(array_agg(feature_index), '{}'),
                   (array_agg(drift_after ORDER BY step DESC))[1]
            FROM mdrift.explain(m, features)) e
        WHERE is_drift AND is_new ORDER BY id""")
    rng = random.Random(run.seed)

    def cleared_by_chance(pool: Callable[[str], list[int]]) -> float:
        drawn = [(bits, pool(bits), len(positions)) for bits, positions, _ in rows]
        edited = [_flipped(bits, rng.sample(at, min(k, len(at)))) for bits, at, k in drawn]
        return mean(not flag for _, flag in run.rescore(edited))

    after = run.rescore([_flipped(bits, positions) for bits, positions, _ in rows])
    return {
        "rows": len(rows),
        "edits": mean(len(positions) for _, positions, _ in rows),
        "cleared": mean(not flag for _, flag in after),
        "drift as promised": mean(a[0] == row[2] for a, row in zip(after, rows, strict=True)),
        "cleared by random flips": cleared_by_chance(lambda bits: [*range(1, len(bits) + 1)]),
        "cleared by random removals": cleared_by_chance(
            lambda bits: [at for at, bit in enumerate(bits, 1) if bit == "1"]
        ),
    }


def groups(run: Run) -> Figures:
    """Group all flagged test rows, of known families too."""
    found = run.query("""
        SELECT c.size, (SELECT count(*) FROM scored WHERE is_new AND id = ANY (c.ids::bigint[]))
        FROM unnest((SELECT mdrift.group_drift(m, features, id::text) FROM chosen, scored)) c
        ORDER BY c.candidate""")
    return {
        "groups": len(found),
        "purity of the largest": found[0][1] / found[0][0],
        "in the three largest": sum(new for _, new in found[:3]) / sum(new for _, new in found),
    }


def cost(run: Run) -> Figures:
    """The time of explain and of score on the same rows, the least of three runs each."""

    def seconds(function: str, repeats: int) -> float:
        start = time.perf_counter()
        ((calls,),) = run.query(
            f"""SELECT count(DISTINCT n) FROM chosen, (
                    SELECT row_number() OVER () AS n, features FROM (
                        SELECT features FROM generate_series(1, %(repeats)s) pass, (
                            SELECT DISTINCT features FROM scored WHERE is_drift AND is_new) d
                        ORDER BY pass) o) r, mdrift.{function}(m, features)""",
            repeats=repeats,
        )
        return (time.perf_counter() - start) / float(calls)

    # The rows are distinct and take turns, because score remembers its last row.
    explain = min(seconds("explain", 1) for _ in range(3))
    score = min(seconds("score", 50) for _ in range(3))
    return {"explain ms": explain * 1e3, "score ms": score * 1e3, "ratio": explain / score}


TASKS: dict[str, Callable[[Run], Figures]] = {task.__name__: task for task in (edits, groups, cost)}


def _show(title: str, runs: list[Figures]) -> None:
    means = ", ".join(f"{name} {mean(run[name] for run in runs):.4g}" for name in runs[0])
    print(f"{title}: {means}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="+", choices=TASKS)
    parser.add_argument("--method", default="auto")
    parser.add_argument("--splits", type=int, nargs="+", default=[0, 1, 5, 7])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--alpha", type=float, default=0.05, help="the option drift_alpha")
    arguments = parser.parse_args()
    with psycopg.connect(autocommit=True, options="-c jit=off -c mdrift.recalled_vectors=1") as db:
        for split in arguments.splits:
            results: dict[str, list[Figures]] = {task: [] for task in arguments.tasks}
            for seed in range(arguments.seeds):
                run = Run(db, split, arguments.method, seed)
                run.prepare(arguments.alpha)
                for task, figures in results.items():
                    figures.append(TASKS[task](run))
                    _show(f"  split {split}, {task}, seed {seed}", figures[-1:])
            for task, figures in results.items():
                _show(f"split {split}, {task}, mean of {len(figures)}", figures)


if __name__ == "__main__":
    main()
