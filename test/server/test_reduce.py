"""Reductions, branches and feature importance, on rows with planted answers."""

import json

import numpy as np
import psycopg
import pytest

TINY = {"hidden": [24, 8], "epochs": 20, "batch_size": 32, "trees": 12}

REDUCTIONS = [
    {"tfidf": True},
    {"top_information_gain": 6},
    {"top_tree_importance": 6},
    {"nmf": 8},
    {"top_information_gain": 30, "top_tree_importance": 12, "tfidf": True, "nmf": 4},
]


@pytest.fixture(scope="module")
def db(module_db):
    """Family k calls "sign_k" and has a high shape[k + 1]. Rows from 300 on are for testing."""
    rng = np.random.default_rng(0)
    module_db.execute(
        """CREATE TYPE kinds AS (calls jsonb, shape real[], size real);
           CREATE TABLE t (id int, family text, k kinds)"""
    )
    with module_db.cursor() as cursor:
        cursor.executemany(
            "INSERT INTO t VALUES (%s, %s, (mdrift.ngrams(%s::text[], 1), %s, %s)::kinds)",
            [
                (
                    i,
                    f"f{i % 3}",
                    [f"sign_{i % 3}"] * 6 + [f"c{c}" for c in rng.integers(60, size=10)],
                    (rng.random(6) + 5 + 3 * np.eye(6)[i % 3]).tolist(),
                    rng.random(),
                )
                for i in range(390)
            ],
        )
    return module_db


def fit(db, features, options, order="id"):
    db.execute("DROP TABLE IF EXISTS m")
    db.execute(
        f"""CREATE TABLE m AS SELECT mdrift.fit({features}, family, %s::jsonb ORDER BY {order}) m
            FROM t WHERE id < 300""",
        [json.dumps({**TINY, **options})],
    )


def one(db, query):
    return db.execute(query).fetchone()[0]


def accuracy(db, features):
    return one(
        db,
        f"""SELECT (mdrift.evaluate(family, predicted_family)).accuracy
            FROM m, t, mdrift.predict(m, {features}) WHERE id >= 300""",
    )


def important(db):
    return db.execute("SELECT i.* FROM m, mdrift.feature_importance(m) i").fetchall()


@pytest.mark.parametrize("options", REDUCTIONS, ids=json.dumps)
def test_a_reduced_model_does_all_that_another_does(db, options):
    fit(db, "(k).calls", options, order="id DESC")
    backwards = one(db, "SELECT md5(m::bytea) FROM m")
    fit(db, "(k).calls", options)
    assert one(db, "SELECT md5(m::bytea::mdrift.model::bytea) FROM m") == backwards
    assert options.items() <= one(db, "SELECT mdrift.describe(m) FROM m")["options"].items()
    assert accuracy(db, "(k).calls") > 0.95

    flagged = """SELECT avg(is_drift::int) FROM m, t, mdrift.score(m, (k).calls {})
                 WHERE id >= 300"""
    assert one(db, flagged.format("")) < 0.2
    novel = "|| (SELECT jsonb_object_agg('new' || i, 5) FROM generate_series(1, 20) i)"
    assert one(db, flagged.format(novel)) > 0.9

    cause = "SELECT a.feature FROM m, t, mdrift.attribute(m, (k).calls) a WHERE id = 301 LIMIT 1"
    assert one(db, cause) == "sign_1"
    for again in ("{}", '{"keep_vocabulary": true}'):
        db.execute(
            """UPDATE m SET m = (SELECT mdrift.refit(m, (k).calls, family, %s::jsonb)
                                 FROM t WHERE id < 300)""",
            [again],
        )
        assert accuracy(db, "(k).calls") > 0.95


@pytest.mark.parametrize("option", ["top_information_gain", "top_tree_importance"])
def test_selection_keeps_the_planted_features_and_ignores_the_rest(db, option):
    fit(db, "(k).calls", {option: 3})
    assert one(db, "SELECT mdrift.describe(m) FROM m")["sizes"]["features"] == 3
    assert sorted(row[0] for row in important(db)) == ["sign_0", "sign_1", "sign_2"]
    drift = """SELECT mdrift.drift(m, '{{"sign_1": 6, "{}": 99}}'::jsonb) FROM m"""
    assert one(db, drift.format("c7")) < 1e-4 < one(db, drift.format("never seen"))


def test_each_listed_field_is_reduced_alone(db):
    fit(db, "k", {"reduce": ["calls", "shape"], "top_information_gain": 3})
    assert one(db, "SELECT mdrift.describe(m) FROM m")["sizes"]["features"] == 3 + 3 + 1
    fit(db, "k", {"reduce": "calls", "nmf": 4, "branches": ["calls", "shape"], "tree_columns": 0.1})
    assert {row[0][:9] for row in important(db) if row[0].startswith("calls")} == {"calls.nmf"}
    assert accuracy(db, "((k).calls, NULL, 0.5)::kinds") > 0.9


def test_tfidf_disregards_the_length_of_a_trace(db):
    fit(db, "(k).calls", {"tfidf": True})
    embed = """SELECT mdrift.embed(m, '{{"sign_1": {0}, "c3": {0}}}'::jsonb) FROM m"""
    np.testing.assert_allclose(one(db, embed.format(2)), one(db, embed.format(500)), atol=1e-4)


def test_importance_of_positions_categories_and_nulls(db):
    fit(db, "(k).shape", {"feature_names": list("uvwxyz"), "tree_columns": 1})
    rows = important(db)
    assert {row[:2] for row in rows[:3]} == {("u", 1), ("v", 2), ("w", 3)}
    shares = [row[4] for row in rows]
    assert shares == sorted(shares, reverse=True) and sum(shares) == pytest.approx(1, abs=1e-5)
    fit(db, "(k).shape", {"nmf": 3})
    assert {row[:2] for row in important(db)} == {(f"nmf[{k}]", None) for k in (1, 2, 3)}
    fit(db, "(CASE family WHEN 'f0' THEN 'x' WHEN 'f1' THEN 'y' END, (k).size)", {})
    assert {row[:4] for row in important(db)[:3]} == {
        ("f1", None, "x", False),
        ("f1", None, "y", False),
        ("f1", None, None, True),
    }


def test_either_kind_may_be_null_though_none_was_in_training(db):
    fit(db, "k", {"branches": ["calls", "shape"]})
    for features in ("k", "((k).calls, NULL, 0.5)::kinds", "(NULL, (k).shape, 0.5)::kinds"):
        assert accuracy(db, features) > 0.95
    neither = "SELECT p_family FROM m, mdrift.predict(m, (NULL, NULL, 0.5)::kinds)"
    assert one(db, neither) < 0.9


def test_a_warm_start_that_rescales_grows_the_verdict_anew(db):
    fit(db, "k", {"benign": "f0", "reduce": "calls", "tfidf": True, "branches": ["calls", "shape"]})
    db.execute("UPDATE m SET m = (SELECT mdrift.refit(m, k, family) FROM t WHERE id < 320)")
    assert one(db, "SELECT mdrift.describe(m) FROM m")["sizes"]["trees"] == TINY["trees"]
    assert accuracy(db, "(NULL, (k).shape, 0.5)::kinds") > 0.9


def test_the_blend_learns_to_distrust_noise(db):
    """Labels that the features say nothing about get probabilities near their shares."""
    fit(db, "ARRAY[(k).size, (k).shape[5], (k).shape[6]]", {"trees": 60})
    assert one(
        db,
        """SELECT avg(p_family) FROM m, t,
           mdrift.predict(m, ARRAY[(k).size, (k).shape[5], (k).shape[6]]) WHERE id >= 300""",
    ) == pytest.approx(0.42, abs=0.13)


@pytest.mark.parametrize(
    ("features", "options", "message"),
    [
        ("k", {"branches": ["calls", "shap"]}, 'lists "shap"'),
        ("k", {"branches": ["calls", "calls"]}, 'lists "calls"'),
        ("k", {"branches": ["calls", "shape"], "hidden": [2]}, "3 branches cannot share"),
        ("k", {"branches": ["calls"], "nmf": 2}, "no branch"),
        ("k", {"reduce": ["calls"]}, "no option says how"),
        ("k", {"tfidf": "yes"}, "true or false"),
        ("(k).shape", {"branches": ["a"]}, "positional features lack"),
        ("(k).shape", {"nmf": 7}, "only 6 features"),
        ("ARRAY[-(k).size]", {"nmf": 1}, "negative features"),
    ],
)
def test_bad_options_are_refused(db, features, options, message):
    with pytest.raises(psycopg.DataError, match=message):
        fit(db, features, options)


def test_importance_needs_trees(db):
    with pytest.raises(psycopg.errors.FeatureNotSupported, match="no trees"):
        db.execute(
            """SELECT mdrift.feature_importance(mdrift.fit(k, family,
                   '{"method": "cade", "epochs": 1, "hidden": [4], "branches": ["shape"]}'::jsonb))
               FROM t"""
        )
