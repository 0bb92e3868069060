#!/usr/bin/python3
"""Cross-validate models of families on the tables big2015 and malapi, which load.py makes.

The connection comes from libpq's environment. docs/raw-features.md has the results.
"""

import argparse
import json
from collections.abc import Iterator

import numpy as np
import psycopg
from psycopg.types.json import Jsonb

from accuracy import Connection, Options

FOLDS = 5

SOURCES = {
    "big2015": "SELECT fold, features, family FROM big2015",
    "malapi": f"""SELECT mod(id - 1, {FOLDS}) AS fold, family,
                         mdrift.ngrams(calls, 1) || mdrift.ngrams(calls, 2) AS features
                  FROM malapi""",
}

CROSS_VALIDATION = """
    WITH models AS MATERIALIZED (
        SELECT k, mdrift.fit(features, family, %s::jsonb) AS model
        FROM (SELECT DISTINCT fold FROM folded) f (k) JOIN folded ON fold <> k GROUP BY k),
    measured AS (
        SELECT mdrift.evaluate(family, (SELECT jsonb_object_agg(f.family, probability)
                                        FROM mdrift.families(model, features) f)) AS e
        FROM models JOIN folded ON fold = k)
    SELECT (e).log_loss, (e).accuracy, (e).f1 FROM measured"""


def show(title: str, figures: tuple[float, ...]) -> None:
    print(
        "{}: log loss {:.4f}, accuracy {:.4f}, macro F1 {:.4f}".format(title, *figures), flush=True
    )


def ours(db: Connection, options: Options, seeds: int) -> Iterator[tuple[str, tuple[float, ...]]]:
    runs = []
    for seed in range(seeds):
        runs += db.execute(CROSS_VALIDATION, [Jsonb({**options, "seed": seed})]).fetchall()
        yield f"  seed {seed}", runs[-1]
    yield f"mdrift, mean of {seeds}", tuple(np.mean(runs, axis=0))


def peers(db: Connection) -> Iterator[tuple[str, tuple[float, ...]]]:
    """TF-IDF of the same n-grams, with logistic regression as it comes and tuned."""
    from sklearn import metrics
    from sklearn.feature_extraction import DictVectorizer
    from sklearn.feature_extraction.text import TfidfTransformer
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import GridSearchCV, PredefinedSplit, cross_val_predict
    from sklearn.pipeline import make_pipeline

    rows = db.execute("SELECT fold, features, family FROM folded").fetchall()
    folds, grams, families = zip(*rows, strict=True)
    _, truth = np.unique(families, return_inverse=True)
    tuned = GridSearchCV(LogisticRegression(max_iter=300), {"C": [3, 10, 30, 100]}, cv=3)
    for title, sublinear, classifier in [
        ("scikit-learn, defaults", False, LogisticRegression()),
        ("scikit-learn, log counts and C by inner validation", True, tuned),
    ]:
        steps = DictVectorizer(), TfidfTransformer(sublinear_tf=sublinear), classifier
        p = cross_val_predict(
            make_pipeline(*steps), grams, truth, cv=PredefinedSplit(folds), method="predict_proba"
        )
        best = p.argmax(axis=1)
        f1 = metrics.f1_score(truth, best, average="macro")
        yield title, (metrics.log_loss(truth, p), np.mean(best == truth), f1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=SOURCES)
    parser.add_argument("--options", type=json.loads, default={}, help="JSON for mdrift.fit")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--peers", action="store_true", help="run scikit-learn instead, on malapi")
    arguments = parser.parse_args()
    if arguments.peers and arguments.table != "malapi":
        parser.error("--peers is for malapi")
    with psycopg.connect(autocommit=True) as db:
        db.execute(f"CREATE TEMPORARY TABLE folded AS {SOURCES[arguments.table]}")
        results = peers(db) if arguments.peers else ours(db, arguments.options, arguments.seeds)
        for title, figures in results:
            show(title, figures)


if __name__ == "__main__":
    main()
