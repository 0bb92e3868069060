"""Scoring in a backend: its cache of models, JIT, and encodings."""

from pathlib import Path

import psycopg
import pytest

FIT = """SELECT mdrift.fit(ARRAY['t' || i % 50, 'é' || i % 3], 'famille é' || i % 3,
                           '{"hidden": [WIDTH], "epochs": 1, "trees": 1}') AS model
         FROM generate_series(1, 150) i"""
SMALL_FIT = FIT.replace("WIDTH", "4")
SCORE = "SELECT mdrift.score(model, ARRAY['t1', 'é2'])::text FROM models"


def cached(db):
    return db.execute("""SELECT count(*), sum(total_bytes) FROM pg_backend_memory_contexts
                         WHERE name = 'mdrift model'""").fetchone()


def use_versions(db, count):
    db.execute(f"""SELECT sum(mdrift.drift(mdrift.configure(model, jsonb_build_object(
                                               'drift_alpha', i / 1000.0)), '{{t1}}'))
                   FROM models, generate_series(1, {count}) i""")


def test_the_cache_holds_a_bounded_number_of_models(db):
    db.execute(f"CREATE TABLE models AS {SMALL_FIT}")
    first = db.execute(SCORE).fetchone()
    assert cached(db)[0] == 1
    use_versions(db, 100)
    assert cached(db)[0] == 64
    assert db.execute(SCORE).fetchone() == first


def test_the_cache_holds_a_bounded_number_of_bytes(db):
    db.execute(f"CREATE TABLE models AS {FIT.replace('WIDTH', '1024, 1024')}")
    (size,) = db.execute("SELECT length(model::bytea) FROM models").fetchone()
    assert 35 * size > 140 * 2**20
    use_versions(db, 35)
    assert 100 * 2**20 < cached(db)[1] < 130 * 2**20


@pytest.mark.parametrize("slots", [1, 7, 65536])
def test_remembered_scores_are_those_of_the_row_and_the_model(db, slots):
    """Rows repeat, and differ in only a value, a missing value or an unseen name."""
    db.execute("""
        CREATE TABLE vectors AS
        SELECT i, jsonb_build_object('a', i % 10, 'b', nullif(i / 10 % 10, 0),
                                     'c' || i / 100, i / 100) AS features
        FROM generate_series(0, 399) i;
        CREATE TABLE models AS
        SELECT seed, mdrift.fit(features, i % 10 > 4, NULL,
                                jsonb_build_object('seed', seed, 'epochs', 1, 'trees', 5)) AS model
        FROM vectors, generate_series(1, 2) seed WHERE i < 200 GROUP BY seed""")
    scores = """SELECT seed, i, mdrift.drift(model, features), mdrift.score(model, features)::text
                FROM (SELECT * FROM models, vectors, generate_series(1, {}) turn ORDER BY {}) r"""
    db.execute("SET mdrift.recalled_vectors = 1")
    fresh = set(db.execute(scores.format(1, "seed, i")))
    assert len({row[3] for row in fresh}) > 700
    db.execute(f"SET mdrift.recalled_vectors = {slots}")
    assert set(db.execute(scores.format(3, "md5(concat_ws(' ', seed, i, turn))"))) == fresh


def test_remembered_scores_take_bounded_memory(db):
    db.execute("""CREATE TABLE models AS
                  SELECT mdrift.fit(ARRAY[i], i % 2, NULL,
                                    '{"method": "trees", "trees": 1}') AS model
                  FROM generate_series(1, 20) i""")

    def bytes_after(rows):
        db.execute(f"""SELECT count(mdrift.predict((TABLE models), ARRAY[i]))
                       FROM generate_series(1, {rows}) i""")
        return cached(db)[1]

    few = bytes_after(10)
    assert 3 * 2**20 < bytes_after(300_000) - few < 4 * 2**20
    db.execute("SET mdrift.recalled_vectors = 1")
    assert bytes_after(10) - few < 2**18


def test_a_stored_model_is_fetched_once(db):
    db.execute(f"CREATE TABLE models AS {FIT.replace('WIDTH', '256, 256')}")
    (plan,) = db.execute("""EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON)
                            SELECT mdrift.drift(model, ARRAY['t' || i])
                            FROM models, generate_series(1, 5000) i""").fetchone()
    assert plan[0]["Plan"]["Shared Hit Blocks"] + plan[0]["Plan"]["Shared Read Blocks"] < 1000


def test_models_of_other_columns_can_alternate_on_nested_rows(db):
    db.execute("""
        CREATE TYPE pair AS (x int, y int);
        CREATE TABLE samples AS SELECT i, (i, 1)::pair AS nest FROM generate_series(1, 20) i;
        CREATE TABLE models AS
        SELECT mdrift.fit(samples, i % 2, NULL,
                          jsonb_build_object('method', 'trees', 'trees', 1, 'columns', columns))
        FROM samples, (VALUES ('{nest}'::text[]), ('{nest,i}')) c (columns) GROUP BY columns;
        BEGIN;
        DECLARE scores CURSOR FOR
            SELECT mdrift.drift(CASE i % 2 WHEN 0 THEN a.fit ELSE b.fit END, samples)
            FROM models a, models b, samples WHERE a.ctid < b.ctid;
        MOVE 15 IN scores""")
    plans = "SELECT count(*) FROM pg_backend_memory_contexts WHERE name = 'mdrift row plan'"
    assert db.execute(plans).fetchone() == (2,)


def test_scoring_loads_no_library(server, db):
    db.execute(f"CREATE TABLE models AS {SMALL_FIT}")
    with server.connect(db.info.dbname) as fresh:
        assert fresh.execute(SCORE).fetchone() == db.execute(SCORE).fetchone()
        try:
            maps = [Path(f"/proc/{c.info.backend_pid}/maps").read_text() for c in (db, fresh)]
        except PermissionError:
            pytest.skip("the backend's mappings cannot be read")
    for library in ("openblas", "xgboost"):
        assert [library in each for each in maps] == [True, False]


def test_jit_forced_in_a_fresh_connection(server, db):
    if not db.execute("SELECT pg_jit_available()").fetchone()[0]:
        pytest.skip("this server has no JIT")
    query = SCORE.replace("models", f"({SMALL_FIT}) models")
    with server.connect(db.info.dbname) as fresh:
        fresh.execute("""SET jit_above_cost = 0; SET jit_inline_above_cost = 0;
                         SET jit_optimize_above_cost = 0; SET search_path = ''""")
        assert "JIT:" in str(fresh.execute(f"EXPLAIN {query}").fetchall())
        assert fresh.execute(query).fetchone() == db.execute(query).fetchone()


@pytest.mark.parametrize("encoding", ["LATIN1", "EUC_JP", "SQL_ASCII"])
def test_models_move_between_encodings(server, db, encoding):
    name = encoding.lower()
    db.execute(f"CREATE TABLE models AS {SMALL_FIT}")
    db.execute(f"CREATE DATABASE {name} ENCODING '{encoding}' LOCALE 'C' TEMPLATE template0")
    with psycopg.connect(server.conninfo(name), autocommit=True, client_encoding="UTF8") as other:
        other.execute(f"CREATE EXTENSION mdrift; CREATE TABLE models AS {SMALL_FIT}")
        for query in ("TABLE models", SCORE, "SELECT mdrift.describe(model) FROM models"):
            assert other.execute(query).fetchone() == db.execute(query).fetchone()
        with pytest.raises(psycopg.errors.DataException, match='feature "é" is NaN'):
            other.execute(
                """SELECT mdrift.drift(model, r) FROM models, (SELECT 'NaN'::real "é") r"""
            )
    server.drop_database(name)


def test_binary_copy_checks_what_it_receives(db):
    db.execute(f"CREATE TABLE models AS {SMALL_FIT}")
    with db.cursor().copy("COPY models TO STDOUT (FORMAT binary)") as source:
        data = bytearray(b"".join(source))

    def load():
        with db.cursor().copy("COPY models FROM STDIN (FORMAT binary)") as target:
            target.write(data)

    load()
    assert db.execute("SELECT count(*), count(DISTINCT model::bytea) FROM models").fetchone() == (
        2,
        1,
    )
    data[len(data) // 2] ^= 1
    with pytest.raises(psycopg.errors.InvalidBinaryRepresentation, match="checksum"):
        load()
