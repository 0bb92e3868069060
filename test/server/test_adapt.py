"""Each adaptation method on a planted case where it must help, and its guards."""

import json
import random
from statistics import fmean

import psycopg
import pytest

SMALL = {"hidden": [24, 8], "batch_size": 64, "trees": 10, "epochs": 30, "warm_epochs": 30}
SMALL |= {"learning_rate": 0.01, "warm_learning_rate": 0.01}
NETWORK = {name: value for name, value in SMALL.items() if name != "trees"}
ADAPTATIONS = ["self_training", "contrastive", "cycle", "adversarial"]


def tokens(rng, **groups):
    """Eight tokens in each group, present with the group's chance, and some noise."""
    groups = {"noise": 0.3, "more": 0.3, **groups}
    return [f"{name}{k}" for name, p in groups.items() for k in range(8) if rng.random() < p]


def create(db, rows):
    db.execute("""CREATE TABLE samples (id serial PRIMARY KEY, seen_at date, features text[],
                                        malicious boolean, family text)""")
    with db.cursor().copy("COPY samples (seen_at, features, malicious, family) FROM STDIN") as copy:
        for row in rows:
            copy.write_row(row)


def one(db, text, *parameters):
    return db.execute(text, parameters or None).fetchone()[0]


def train(db, name, options, source="samples", until=None):
    text = "SELECT mdrift.train(%s, %s, options => %s, until => %s)"
    db.execute(text, (name, source, json.dumps(options), until))


def fit(db, options, rows="samples", labels="features, malicious, family"):
    return one(
        db, f"SELECT mdrift.fit({labels}, %s::jsonb)::bytea FROM {rows}", json.dumps(options)
    )


def refused(db, message, options, **arguments):
    with pytest.raises(psycopg.Error, match=message) as error:
        fit(db, options, **arguments)
    assert error.value.sqlstate[:2] in ("22", "54")


class TestUnlabelled:
    """Malware trades its old tokens for new ones in 2021, and has nearly only the new in 2022."""

    @pytest.fixture
    def db(self, db):
        rng = random.Random(1)
        years = {
            2020: {"old": 0.6},
            2021: {"old": 0.45, "new": 0.7},
            2022: {"old": 0.08, "new": 0.7},
        }
        create(
            db,
            (
                (
                    f"{year}-01-01",
                    tokens(rng, **(bad if i % 2 else {"old": 0.02})),
                    i % 2 == 1,
                    None,
                )
                for year, bad in years.items()
                for i in range(300)
            ),
        )
        db.execute("""CREATE VIEW masked AS
                      SELECT id, seen_at, features, family,
                             CASE WHEN seen_at < '2021-01-01' THEN malicious END AS malicious
                      FROM samples""")
        return db

    @staticmethod
    def accuracy(db, name, year):
        text = """SELECT avg((predicted_malicious = malicious)::int)::float8
                  FROM samples, mdrift.predict(%s::text, features) WHERE seen_at = %s"""
        return one(db, text, name, f"{year}-01-01")

    @pytest.mark.parametrize("adapt", ADAPTATIONS)
    def test_follows_the_malware(self, db, adapt):
        def accuracy(weight, seed):
            options = {**SMALL, "adapt": adapt, "adapt_weight": weight, "seed": seed}
            train(db, f"{weight} {seed}", {**options, "adapt_parts": 3}, "masked", "2022-01-01")
            return self.accuracy(db, f"{weight} {seed}", 2022)

        gain = fmean(accuracy(1, seed) - accuracy(0, seed) for seed in range(3))
        assert gain > (0.03 if adapt == "cycle" else 0.15)

    @pytest.mark.parametrize("adapt", ADAPTATIONS)
    def test_unbiased_rows_do_no_harm_and_are_not_stored(self, db, adapt):
        db.execute("""CREATE VIEW half AS
                      SELECT id, features, CASE WHEN id <= 150 THEN malicious END AS malicious
                      FROM samples WHERE id <= 300""")
        train(db, "m", {**SMALL, "adapt": adapt, "adapt_parts": 2}, "half")
        sizes = one(db, "SELECT mdrift.describe('m') -> 'sizes'")
        assert self.accuracy(db, "m", 2020) > 0.95
        assert sizes["rows"] == 150 >= sizes["distinct_rows"] == sizes["reference_rows"]

    def test_the_sample_does_not_depend_on_order(self, db):
        options = {
            **SMALL,
            "epochs": 2,
            "warm_epochs": 2,
            "adapt": "self_training",
            "adapt_rows": 40,
        }
        up, down = (fit(db, options, f"(TABLE masked ORDER BY id {way}) r") for way in ("", "DESC"))
        assert up == down

    def test_retrain_inherits_and_reads_nothing_from_until_on(self, db):
        train(db, "m", {**SMALL, "adapt": "cycle"}, "masked", "2021-01-01")

        def retrained(options):
            text = "SELECT mdrift.retrain('m', %s, until => '2022-01-01', deploy => false)"
            return one(db, "SELECT mdrift.get_model('m', %s)::bytea", one(db, text, options))

        before, without = retrained(None), retrained('{"adapt": "none"}')
        db.execute("UPDATE samples SET features = '{x}' WHERE seen_at = '2022-01-01'")
        assert retrained(None) == before
        db.execute("UPDATE samples SET features = '{x}' WHERE seen_at = '2021-01-01'")
        assert retrained(None) != before
        assert retrained('{"adapt": "none"}') == without

    def test_backtest_adapts_without_reading_labels(self, db):
        text = """SELECT array_agg(model::bytea), max(f1) FILTER (WHERE version = 2)
                  FROM mdrift.backtest('samples', '2021-01-01', 0, period => '1 year',
                                       options => %s, details => true)"""
        options = (json.dumps({**SMALL, "adapt": "auto"}),)
        models, f1 = db.execute(text, options).fetchone()
        assert f1 > 0.75
        db.execute("UPDATE samples SET malicious = NOT malicious WHERE seen_at >= '2021-01-01'")
        assert db.execute(text, options).fetchone()[0] == models

    def test_auto_is_self_training_in_one_part(self, db):
        train(db, "m", {**SMALL, "epochs": 1, "warm_epochs": 1, "adapt": "auto"}, "masked")
        assert one(db, "SELECT mdrift.describe('m') #> '{options,adapt_parts}'") == 1

    def test_guards(self, db):
        refused(db, 'option "adapt" must be', {"adapt": "magic"})
        refused(db, 'has no option "adapt"', {"adapt": "auto", "method": "trees"})
        refused(db, "no row has both", {"adapt": "auto"}, rows="masked WHERE id > 300")
        options = {"adapt": "cycle", "hidden": [513], "epochs": 1, "trees": 1}
        refused(db, "at most 512 units", options, rows="masked")


def test_novelty_flags_attacks_and_learns_from_false_alarms(db):
    rng = random.Random(2)
    kinds = [{"web": 0.8}, {"mail": 0.8}] * 800 + [
        {"web": 0.8, "mail": 0.8},
        {"backup": 0.9, "noise": 0, "more": 0},
    ] * 50
    create(db, ((None, tokens(rng, **kind), None, None) for kind in kinds))
    db.execute("UPDATE samples SET malicious = false WHERE id <= 1200")
    train(db, "m", {**NETWORK, "method": "novelty", "hidden": [24, 4], "epochs": 10})

    def flagged(where):
        share, agree = db.execute(f"""
            SELECT avg(is_drift::int)::float8, bool_and(is_drift = predicted_malicious)
            FROM samples, mdrift.score('m', features) WHERE {where}""").fetchone()
        assert agree
        return share

    attacks, backups = "id > 1600 AND id % 2 = 1", "id > 1660 AND id % 2 = 0"
    assert flagged("id BETWEEN 1201 AND 1600") < 0.1
    assert flagged(attacks) > 0.7 and flagged(backups) > 0.9
    assert one(db, "SELECT min(id::int) FROM mdrift.pick('m', 20)") > 1600
    for explanation in ("explain", "counterfactual", "attribute", "families"):
        text = f"SELECT count(*) FROM samples, mdrift.{explanation}('m', features) WHERE id = 1700"
        assert one(db, text) > 0
    assert (
        one(db, "SELECT count(*) FROM samples, mdrift.counterfactual('m', features) WHERE id = 1")
        == 0
    )

    db.execute("UPDATE samples SET malicious = id % 2 = 1 WHERE id BETWEEN 1601 AND 1660")
    db.execute("SELECT mdrift.retrain('m')")
    assert flagged(backups) < 0.3 and flagged(attacks) > 0.7

    options = {**NETWORK, "method": "novelty"}
    refused(db, "needs 19 calibration rows", options, rows="samples WHERE id < 30")
    refused(db, "labelled benign", options, rows="samples WHERE malicious")
    refused(db, "which rows are benign", options, labels="features, 'a'")


def test_evasion_tells_nudged_rows_from_doubtful_ones(db):
    """Both pass narrowly: one on a plateau of mixed labels, one on the slope between the sides."""
    rng = random.Random(3)
    rows = [(tokens(rng, bad=0.6), True) for _ in range(200)]
    rows += [(tokens(rng, good=0.6), False) for _ in range(200)]
    doubtful = [tokens(rng, noise=0, more=0, grey=0.6) for _ in range(100)]
    rows += [(features, i == 0) for features in doubtful for i in range(3)]
    create(db, ((None, features, malicious, None) for features, malicious in rows))
    train(db, "m", {**SMALL, "calibration_rows": 0})

    def first_pass(candidates):
        text = """SELECT mdrift.evasion('m', f), p_malicious
                  FROM (SELECT string_to_array(unnest(%s::text[]), ' ')) r (f),
                       mdrift.predict('m', f)
                  WHERE NOT predicted_malicious LIMIT 1"""
        return db.execute(text, ([" ".join(row) for row in candidates],)).fetchall()

    good = [f"good{k}" for k in range(8)]
    nudged = [s for row, _ in rows[:80] for s in first_pass(row + good[:k] for k in range(9))]
    natural = [s for row in doubtful for s in first_pass([row])]
    evasion, margin = (fmean(a[k] > b[k] for a in nudged for b in natural) for k in range(2))
    assert min(len(nudged), len(natural)) > 30
    assert evasion > max(margin + 0.15, 0.8)
    assert one(db, "SELECT mdrift.evasion('m', '{}'::text[])") == 0
    train(db, "trees", {"method": "trees", "trees": 1})
    with pytest.raises(psycopg.errors.FeatureNotSupported, match="no classifier network"):
        db.execute("SELECT mdrift.evasion('trees', '{a}'::text[])")


FAMILIES = {
    "a": {"sms": 0.8},
    "b": {"root": 0.8},
    "c": {"spy": 0.8},
    "d": {"sms": 0.8, "spy": 0.8},
    "e": {"root": 0.6, "spy": 0.6},
}


def create_families(db):
    rng = random.Random(4)
    create(db, ((None, tokens(rng, **kind), None, f) for f, kind in [*FAMILIES.items()] * 120))
    db.execute("ALTER TABLE samples DROP malicious")


def recalls(db, name, rows="samples"):
    text = f"""SELECT family, avg((predicted_family = family)::int)::float8
               FROM {rows}, mdrift.predict(%s::text, features) GROUP BY 1"""
    return dict(db.execute(text, (name,)).fetchall())


def test_dream_finds_names_and_learns_a_new_family(db):
    create_families(db)
    db.execute("""
        CREATE TABLE behaviours (family text, sms boolean, root boolean, "spies ü" boolean);
        INSERT INTO behaviours VALUES ('a', true, false, false), ('b', false, true, false),
            ('c', false, false, true), ('d', NULL, false, true), ('e', false, true, true);
        CREATE TABLE known AS SELECT * FROM samples WHERE family < 'e' AND id <= 400""")
    table = one(db, "SELECT jsonb_agg(b) FROM behaviours b")
    options = {**NETWORK, "method": "dream", "behaviours": table}
    train(db, "m", options, "known")
    assert one(db, "SELECT mdrift.describe('m') #> '{options,behaviours}'") == table

    top = db.execute("""SELECT id, family FROM samples WHERE id > 400
                        ORDER BY mdrift.drift('m', features) DESC LIMIT 10""").fetchall()
    assert sum(family == "e" for _, family in top) >= 7

    # A row of "e" passes for "b" or "c", and differs by the behaviour of the other.
    firsts = db.execute("""SELECT b.behaviour FROM samples s, LATERAL (
                               SELECT * FROM mdrift.behaviours('m', features) LIMIT 1) b
                           WHERE s.family = 'e'""").fetchall()
    assert sum(name in ("root", "spies ü") for (name,) in firsts) > 0.8 * len(firsts)
    right = """SELECT avg(((probability > 0.5) = expected)::int)::float8
               FROM samples s, mdrift.behaviours('m', features) WHERE s.family < 'e' AND id > 400"""
    assert one(db, right) > 0.95

    db.execute(
        "INSERT INTO known SELECT * FROM samples WHERE id = ANY (%s)", ([i for i, _ in top],)
    )
    db.execute("SELECT mdrift.retrain('m')")
    assert min(recalls(db, "m").values()) > 0.8


def test_dream_guards(db):
    create_families(db)
    for message, table in [
        ("array of objects", {"a": True}),
        ("array of objects", [{"sms": True}]),
        ("array of objects", [{"family": "a", "sms": "a"}]),
        ("says nothing of any", [{"family": "z", "sms": True}]),
        ("both has and lacks", [{"family": "a", "sms": True}, {"family": "a", "sms": False}]),
        ("embedding's 8 units", [{"family": "a", **{str(k): True for k in range(9)}}]),
    ]:
        options = {**NETWORK, "method": "dream", "behaviours": table}
        refused(db, message, options, labels="features, family")
    train(db, "m", {**NETWORK, "method": "dream", "epochs": 1})
    with pytest.raises(psycopg.errors.FeatureNotSupported, match="no behaviours"):
        db.execute("SELECT mdrift.behaviours('m', '{a}'::text[])")


@pytest.mark.parametrize("numbers", [False, True], ids=["tokens", "numbers"])
def test_replay_keeps_deleted_families_and_no_row(db, numbers):
    create_families(db)
    if numbers:
        db.execute("""ALTER TABLE samples ALTER features TYPE real[] USING ARRAY[
                          id % 7 + 20 * (family IN ('a', 'd', 'e'))::int,
                          id % 11 + 90 * (family IN ('b', 'e'))::int,
                          -5 * (family IN ('c', 'd'))::int, nullif(id % 13, 0)]""")
    db.execute("CREATE TABLE live AS SELECT * FROM samples WHERE family < 'c'")
    for name in ("replay", "plain"):
        train(db, name, {**SMALL, "replay": name == "replay"}, "live")
    for families in (["c", "d"], ["d", "e"]):
        db.execute("DELETE FROM live")
        db.execute("INSERT INTO live SELECT * FROM samples WHERE family = ANY (%s)", (families,))
        db.execute("SELECT mdrift.retrain('replay'), mdrift.retrain('plain')")
    assert min(recalls(db, "replay").values()) > 0.85
    assert recalls(db, "plain")["a"] == 0

    nearest = """SELECT min(distance) FROM live, mdrift.neighbors(mdrift.get_model(%s), features)"""
    assert one(db, nearest, "plain") < 1e-6 < one(db, nearest, "replay")

    stored = "SELECT mdrift.describe('replay') #> '{sizes,reference_rows}'"
    before = one(db, stored)
    db.execute("SELECT mdrift.retrain('replay')")
    assert one(db, stored) == before


def test_replay_guards(db):
    rows = "generate_series(0, 99) i"
    options = {**SMALL, "replay": True}
    refused(db, "no generated row", options, rows=rows, labels="ARRAY[i %% 2], i %% 2, NULL")
    few = {**options, "reference_rows": 1}
    refused(db, "each of 2 classes", few, rows=rows, labels="ARRAY[i], i %% 2, NULL")
    refused(db, "does not go with", {**options, "nmf": 2}, rows=rows, labels="ARRAY[i], i::text")
