#!/usr/bin/python3
"""Tell which compressor packed a file, from its mean entropy and from its entropy series.

Harmless files from a folder are packed by each compressor, and all forms of one file share a fold.
The connection comes from libpq's environment. docs/raw-features.md has the results.
"""

import argparse
import random
import subprocess
from pathlib import Path

import numpy as np
import psycopg

from accuracy import Connection

COMPRESSORS = ("gzip", "bzip2", "xz", "zstd", "lz4")
SIZES = range(20_000, 300_000)
FOLDS = 5

NEAREST = """
    SELECT avg((packer = (SELECT mode() WITHIN GROUP (ORDER BY packer)
                          FROM (SELECT packer FROM packed b WHERE b.fold <> a.fold
                                ORDER BY {}, b.tie LIMIT 5) nearest))::int)
    FROM packed a"""

MODEL = """
    WITH models AS MATERIALIZED (
        SELECT k, mdrift.fit({0}, packer, '{{"method": "trees"}}'::jsonb) AS model
        FROM (SELECT DISTINCT fold FROM packed) f (k) JOIN packed ON fold <> k GROUP BY k)
    SELECT (mdrift.evaluate(packer, predicted_family)).accuracy
    FROM models JOIN packed ON fold = k, mdrift.predict(model, {0})"""

LETTERS = "ARRAY(SELECT ascii(l) - 96 FROM string_to_table(word, NULL) l)::real[]"

METHODS = {
    "mean entropy, 5 nearest": NEAREST.format("abs(a.mean - b.mean)"),
    "SAX distance, 5 nearest": NEAREST.format("mdrift.sax_distance(a.word, b.word)"),
    "mean entropy, trees": MODEL.format("ARRAY[mean]"),
    "mean entropy and SAX letters, trees": MODEL.format(f"mean || {LETTERS}"),
    "mean entropy and segment means, trees": MODEL.format("mean || means"),
}


def pack(db: Connection, files: list[bytes]) -> None:
    db.execute(
        """CREATE TEMPORARY TABLE packed (fold int, packer text, tie text, mean real, word text,
                                          means real[])"""
    )
    for number, content in enumerate(files):
        for packer in COMPRESSORS:
            done = subprocess.run([packer, "-c"], input=content, capture_output=True, check=True)
            db.execute(
                """INSERT INTO packed
                   SELECT %s, %s, md5(data), (mdrift.segment_means(s, 1))[1], mdrift.sax(s),
                          mdrift.segment_means(s)
                   FROM (SELECT %b) d (data), mdrift.entropy_series(data) s""",
                [number % FOLDS, packer, done.stdout],
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for example /usr/bin")
    parser.add_argument("--files", type=int, default=150)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    paths = [p for p in arguments.folder.iterdir() if p.is_file() and p.stat().st_size in SIZES]
    distinct = sorted({path.read_bytes() for path in paths})
    runs = []
    for seed in range(arguments.seeds):
        with psycopg.connect(autocommit=True) as db:
            pack(db, random.Random(seed).sample(distinct, arguments.files))
            runs.append([db.execute(query).fetchall()[0][0] for query in METHODS.values()])
    for name, accuracy in zip(METHODS, np.array(runs, float).mean(axis=0), strict=True):
        print(f"{name}: accuracy {accuracy:.3f}")


if __name__ == "__main__":
    main()
