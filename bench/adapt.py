#!/usr/bin/python3
"""Measure each adaptation method beside its controls, through SQL, on the tables of load.py.

The connection comes from libpq's environment. docs/adaptation.md has the results.
"""

import argparse
import json
import random
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date
from statistics import fmean
from typing import Any

import numpy as np
import psycopg
from numpy.typing import ArrayLike, NDArray

import accuracy

Figures = dict[str, float]
Results = Iterator[tuple[str, Figures]]  # of each variant

ADAPTATIONS: dict[str, dict[str, object]] = {
    "frozen": {},
    "self_training": {"adapt": "self_training"},
    "one_part": {"adapt": "self_training", "adapt_parts": 1},
    "contrastive": {"adapt": "contrastive"},
    "cycle": {"adapt": "cycle"},
    "adversarial": {"adapt": "adversarial"},
    "weight_0": {"adapt": "adversarial", "adapt_weight": 0},
}

# Model-labelled, from general knowledge of these families: y is yes, n no, and ? unknown.
BEHAVIOURS = ["premium_sms", "steals_ids", "root_exploit", "remote_control", "installs", "adverts"]
DREBIN_BEHAVIOURS = {
    "FakeInstaller": "ynnn?n",
    "DroidKungFu": "nyyyy?",
    "Plankton": "nynyyy",
    "GinMaster": "nyyyy?",
    "BaseBridge": "yyyyyn",
    "Iconosys": "nynnn?",
    "Kmin": "yyn?yn",
    "FakeDoc": "?ynnny",
}
SHORT_CADE = {"method": "cade", "hidden": [128, 32], "epochs": 15, "learning_rate": 0.001}
SHORT_CADE |= {"warm_learning_rate": 0.001}

# A row that passes is close to the boundary if its p_malicious is above this.
CLOSE = 0.1


@dataclass(frozen=True)
class Run:
    """Models are kept by name in the temporary table `models`, with those of other seeds."""

    db: psycopg.Connection[Any]
    args: argparse.Namespace
    seed: int

    def query(self, text: str, *parameters: object) -> list[Any]:
        cursor = self.db.execute(text, parameters or None)
        return cursor.fetchall() if cursor.description else []

    def model(self, name: str) -> str:
        return f"(SELECT m FROM models WHERE name = '{name} {self.seed}')"

    def fit(self, name: str, start: str, labels: str, rows: str, **options: object) -> None:
        """Train on `labels` (the aggregate's arguments) FROM `rows`, warm if `start` is a name."""
        call = f"refit({self.model(start)}," if start else "fit("
        self.query(
            f"""INSERT INTO models SELECT %s, mdrift.{call} {labels}, %s::jsonb) FROM {rows}
                ON CONFLICT (name) DO UPDATE SET m = excluded.m""",
            f"{name} {self.seed}",
            json.dumps({**options, "seed": self.seed}),
        )

    def fit_2012(self) -> None:
        if self.query(f"SELECT {self.model('2012')} IS NULL")[0][0]:
            self.fit(
                "2012", "", "features, malicious, family", "apigraph WHERE seen_at < '2013-1-1'"
            )

    def wants(self, variant: str) -> bool:
        return not self.args.only or variant in self.args.only


def auroc(positives: ArrayLike, negatives: ArrayLike) -> float:
    score = np.append(positives, negatives)
    truth = np.arange(len(score)) < np.size(positives)
    return accuracy.auroc(accuracy.Scored(truth, score, truth))


def macro_f1(pairs: list[tuple[str, str]]) -> float:
    truth, predicted = np.array(pairs).T
    return fmean(
        2 * np.sum((truth == f) & (predicted == f)) / (np.sum(truth == f) + np.sum(predicted == f))
        for f in set(truth)
    )


def unlabelled(run: Run) -> Results:
    """APIGraph with the labels of 2012 only. Each retrain reads the rows before its period."""

    def month(number: int) -> date:
        return date(2013 + number // 12, number % 12 + 1, 1)

    run.fit_2012()
    for variant, options in ADAPTATIONS.items():
        name, counts = "2012", []
        for first in range(0, 36, run.args.period) if run.wants(variant) else ():
            if first > 0 and options:
                rows = f"""(SELECT * FROM apigraph WHERE seen_at < '{month(0)}' UNION ALL
                            SELECT id, seen_at, features, NULL, NULL FROM apigraph
                            WHERE seen_at >= '{month(0)}' AND seen_at < '{month(first)}') r"""
                run.fit("adapted", name, "features, malicious, family", rows, **options)
                name = "adapted"
            counts += run.query(f"""
                SELECT count(*) FILTER (WHERE p AND malicious), count(*) FILTER (WHERE p),
                       count(*) FILTER (WHERE malicious), count(*) FILTER (WHERE NOT malicious)
                FROM (SELECT seen_at, malicious,
                             (mdrift.predict({run.model(name)}, features)).predicted_malicious p
                      FROM apigraph WHERE seen_at >= '{month(first)}'
                                      AND seen_at < '{month(first + run.args.period)}' OFFSET 0) r
                GROUP BY seen_at""")
        if counts:
            tp, flagged, malware, benign = np.array(counts).T
            f1, fnr, fpr = 2 * tp / (flagged + malware), 1 - tp / malware, (flagged - tp) / benign
            yield variant, {"F1": f1.mean(), "FNR": fnr.mean(), "FPR": fpr.mean()}


def dream_options(answers: list[str]) -> dict[str, object]:
    meaning = {"y": True, "n": False, "?": None}
    table = [
        {"family": family, **{b: meaning[a] for b, a in zip(BEHAVIOURS, row, strict=True)}}
        for family, row in zip(DREBIN_BEHAVIOURS, answers, strict=True)
    ]
    return {"method": "dream", "behaviours": table}


def dream_split(run: Run, split: int, options: dict[str, object]) -> Figures:
    """Label the distinct test rows that drift most, retrain, and predict the other test rows."""
    rows = f"drebin WHERE split = {split}"
    run.fit("first", "", "features, family", f"{rows} AND part = 'train'", **options)
    scored = run.query(f"""
        SELECT id, md5(features::text), mdrift.drift({run.model("first")}, features),
               family NOT IN (SELECT family FROM {rows} AND part = 'train')
        FROM {rows} AND part = 'test' ORDER BY 3 DESC, 1""")
    ranking = list({vector: id for id, vector, _, _ in scored}.values())
    figures = {"AUROC": auroc(*([r[2] for r in scored if r[3] == new] for new in (True, False)))}
    for budget in (10, 20, 100):
        labelled = f"(part = 'train' OR id = ANY (ARRAY{ranking[:budget]}))"
        run.fit("second", "first", "features, family", f"{rows} AND {labelled}")
        figures[f"F1 at {budget}"] = macro_f1(
            run.query(f"""
                SELECT family, (mdrift.predict({run.model("second")}, features)).predicted_family
                FROM {rows} AND NOT {labelled}""")
        )
    return figures


def dream(run: Run) -> Results:
    answers = list(DREBIN_BEHAVIOURS.values())
    variants: dict[str, dict[str, object]] = {
        "dream": dream_options(answers),
        "shuffled": dream_options(random.Random(run.seed).sample(answers, len(answers))),
        "cade": SHORT_CADE,
        "auto": {},
    }
    for variant, options in variants.items():
        for split in run.args.splits if run.wants(variant) else ():
            yield variant, dream_split(run, split, options)


def replay(run: Run) -> Results:
    """Drebin's families arrive two at a time. A fifth of the distinct vectors is the test."""
    order = random.Random(run.seed).sample(list(DREBIN_BEHAVIOURS), len(DREBIN_BEHAVIOURS))
    kept = 400
    run.query("DROP TABLE IF EXISTS pg_temp.turns")
    run.query(
        """CREATE TEMP TABLE turns AS
           SELECT *,
                  row_number() OVER (PARTITION BY family, test ORDER BY md5(features::text)) place
           FROM (SELECT DISTINCT features, family, md5(features::text) >= 'cc' AS test,
                        (array_position(%s::text[], family) - 1) / 2 AS turn
                 FROM drebin WHERE split = 7) r""",
        order,
    )
    variants: dict[str, tuple[str, dict[str, object]]] = {
        "no_replay": ("false", {}),
        "replay": ("false", {"replay": True, "reference_rows": kept}),
        "kept_sample": (f"place <= {kept} / (2 * {{turn}})", {}),
        "all_rows": ("true", {}),
    }
    for variant, (old, options) in variants.items():
        if not run.wants(variant):
            continue
        for turn in range(4):
            condition = f"turn = {turn} OR turn < {turn} AND {old.format(turn=max(turn, 1))}"
            rows = f"turns WHERE NOT test AND ({condition})"
            run.fit("turns", "turns" if turn else "", "features, family", rows, **options)
        recalls = run.query(f"""
            SELECT avg(((mdrift.predict({run.model("turns")}, features)).predicted_family
                        = family)::int)::float8 FROM turns WHERE test GROUP BY family""")
        yield variant, {"accuracy": fmean(recall for (recall,) in recalls)}


def nearest_row_scores(parts: list[list[Any]]) -> list[NDArray[Any]]:
    """Distances from the rows of each later part to the first's: log1p, standardised, one-hot."""
    columns = []
    for values in map(np.array, zip(*(row for part in parts for row in part), strict=True)):
        if values.dtype.kind == "U":
            columns += [values == category for category in sorted(set(values))]
        else:
            known = np.log1p(values[: len(parts[0])])
            columns.append((np.log1p(values) - known.mean()) / (known.std() or 1))
    ends = np.cumsum([len(part) for part in parts])
    store, *rest = np.split(np.array(columns, dtype=np.float32).T, ends[:-1])
    norms = (store**2).sum(1)
    return [(norms - 2 * rows @ store.T).min(1) + (rows**2).sum(1) for rows in rest]


def novelty(run: Run) -> Results:
    """NSL-KDD. Feedback comes from the test rows of even id; those of odd id are judged."""
    names = run.query("""SELECT attname FROM pg_attribute WHERE attrelid = 'nsl_kdd'::regclass
                         AND attnum > 0 AND attname NOT IN ('id', 'part', 'label')""")
    columns = [name for (name,) in names]
    normal = f"""SELECT * FROM nsl_kdd WHERE part = 'train' AND label = 'normal'
                 ORDER BY md5(id || ' {run.seed}') LIMIT 9000"""
    test = "SELECT * FROM nsl_kdd WHERE part = 'test' AND id % 2 = {} ORDER BY id"
    attack = np.array([label != "normal" for *_, label in run.query(test.format(1))])

    def judge(scores: NDArray[Any], flags: NDArray[Any]) -> Figures:
        found, false_alarms = flags[attack].mean(), flags[~attack].mean()
        return {"AUROC": auroc(scores[attack], scores[~attack]), "TPR": found, "FPR": false_alarms}

    def judge_model() -> Figures:
        scores, flags = np.array(
            run.query(f"""SELECT drift, is_drift FROM ({test.format(1)}) r,
                                 mdrift.score({run.model("novelty")}, r)""")
        ).T
        return judge(scores, flags)

    run.fit("novelty", "", "r, false, NULL", f"({normal}) r", method="novelty", columns=columns)
    yield "novelty", judge_model()

    alarms = run.query(f"""
        SELECT id FROM ({test.format(0)}) r, mdrift.score({run.model("novelty")}, r)
        WHERE label = 'normal' AND is_drift ORDER BY drift DESC LIMIT 100""")
    confirmed = f"SELECT * FROM nsl_kdd WHERE id = ANY (ARRAY{[id for (id,) in alarms]})"
    run.fit("novelty", "novelty", "r, false, NULL", f"(({normal}) UNION ALL {confirmed}) r")
    yield "feedback", judge_model()

    known, judged = ([row[2:-1] for row in run.query(rows)] for rows in (normal, test.format(1)))
    held_out, scores = nearest_row_scores([known[1000:], known[:1000], judged])
    yield "nearest_row", judge(scores, scores > np.quantile(held_out, 0.95))


def evasion(run: Run) -> Results:
    """Detected malware of 2013-01 is edited until it passes, and hidden among natural rows."""
    run.fit_2012()
    model = run.model("2012")

    def scores(rows: str, *parameters: object) -> NDArray[Any]:
        """The evasion score and p_malicious, which orders by margin, of the rows that pass."""
        text = f"""SELECT mdrift.evasion({model}, features), p_malicious
                   FROM ({rows}) r (features), mdrift.predict({model}, features)
                   WHERE NOT predicted_malicious"""
        return np.array(run.query(text, *parameters))

    def sample(month: str, condition: str, count: int) -> str:
        return f"""SELECT features FROM apigraph WHERE seen_at = '{month}-1' AND {condition}
                   GROUP BY 1 ORDER BY md5(features::text || {run.seed}) LIMIT {count}"""

    def flipped(bits: str, positions: list[int]) -> str:
        edited = bytearray(bits.encode())
        for position in positions:
            edited[position] ^= 1
        return edited.decode()

    def by_counterfactual(bits: str) -> str:
        text = f"SELECT feature_index - 1 FROM mdrift.counterfactual({model}, %s::varbit)"
        return flipped(bits, [position for (position,) in run.query(text, bits)])

    def by_adding(bits: str) -> str:
        """Add the best of twenty features of benign rows until the row passes, at most 30 times."""
        draw = random.Random(bits)
        for _ in range(30):
            ((bits, caught),) = run.query(
                f"""SELECT f, predicted_malicious
                    FROM (SELECT set_bit(%s::varbit, i, 1) FROM unnest(%s::int[]) i) r (f),
                         mdrift.predict({model}, f) ORDER BY p_malicious LIMIT 1""",
                bits,
                draw.sample(benign_features, 20),
            )
            if not caught:
                break
        return bits

    detected = f"malicious AND (mdrift.predict({model}, features)).predicted_malicious"
    malware = run.query(sample("2013-1", detected, 150))
    donors = run.query(sample("2013-1", "NOT malicious", 150))
    benign_features = sorted({i for (bits,) in donors for i, bit in enumerate(bits) if bit == "1"})
    natural, later = (scores(sample(month, "true", 2000)) for month in ("2013-1", "2015-12"))
    close = scores(f"""SELECT DISTINCT features FROM apigraph
                       WHERE seen_at BETWEEN '2013-3-1' AND '2013-8-1'
                         AND (mdrift.predict({model}, features)).p_malicious > {CLOSE}""")
    for attack in (by_counterfactual, by_adding):
        edited = [attack(bits) for (bits,) in malware]
        evaders = scores("SELECT unnest(%s::varbit[])", edited)
        for k, score in enumerate(("evasion", "margin")):
            cut = np.quantile(natural[:, k], 0.99)
            figures = {"rows": len(evaders), "AUROC": auroc(evaders[:, k], natural[:, k])}
            figures["close AUROC"] = auroc(evaders[evaders[:, 1] > CLOSE, k], close[:, k])
            figures |= {"found": (evaders[:, k] > cut).mean(), "2015": (later[:, k] > cut).mean()}
            yield f"{score} {attack.__name__}", figures


BENCHMARKS: dict[str, Callable[[Run], Results]] = {
    benchmark.__name__: benchmark for benchmark in (unlabelled, dream, replay, novelty, evasion)
}


def show(benchmark: str, variant: str, which: str, runs: list[Figures]) -> None:
    figures = "  ".join(f"{name} {fmean(run[name] for run in runs):.4f}" for name in runs[0])
    print(f"{benchmark:10} {variant:26} {which:8} {figures}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmarks", nargs="+", choices=BENCHMARKS)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--only", nargs="+", help="these variants of unlabelled, dream or replay")
    parser.add_argument("--period", type=int, default=6, help="months between retrains")
    parser.add_argument("--splits", type=int, nargs="+", default=[0, 1, 5, 7], help="for dream")
    args = parser.parse_args()

    with psycopg.connect(autocommit=True) as db:
        db.execute("SET max_parallel_workers_per_gather = 0; SET jit = off")
        db.execute("CREATE TEMP TABLE models (name text PRIMARY KEY, m mdrift.model)")
        for benchmark in args.benchmarks:
            results: dict[str, list[Figures]] = defaultdict(list)
            for seed in args.seeds:
                for variant, figures in BENCHMARKS[benchmark](Run(db, args, seed)):
                    results[variant].append(figures)
                    show(benchmark, variant, f"seed {seed}", [figures])
            for variant, runs in results.items():
                show(benchmark, variant, "mean", runs)


if __name__ == "__main__":
    main()
