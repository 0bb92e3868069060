"""Explanations of generated rows with planted causes, checked by editing and scoring again."""

import itertools
import math
import random
from collections import Counter

import numpy as np
import psycopg
import pytest
from psycopg.rows import namedtuple_row
from psycopg.types.json import Jsonb

NETWORK = {"hidden": [24, 8], "epochs": 25, "batch_size": 32, "learning_rate": 0.01}
METHODS = {
    "auto": {**NETWORK, "trees": 20},
    "cade": {**NETWORK, "drift_alpha": 0.25},
    "hcc": {**NETWORK, "learning_rate": 0.001, "drift_alpha": 0.25},
    "trees": {"trees": 20},
}
CLASSES = ["benign", "a", "b"]
FAST = ["auto", "trees"]  # the methods whose drift sees every feature


def numeric(kind, rng):
    """Class k is high at position k + 1. The new family is class a, far out at 6 and 9."""
    row = [round(rng.gauss(100, 5), 2) for _ in range(10)]
    row[CLASSES.index(kind) if kind in CLASSES else 1] += 60
    if kind == "new":
        row[5], row[8] = 2500.0, 0.25
    return row


def tokens(kind, rng):
    row = [f"{kind if kind in CLASSES else 'a'}{i}" for i in range(6) if rng.random() < 0.95]
    row += [f"common{i}" for i in range(10) if rng.random() < 0.5]
    return row + [f"{kind}·'{i}" for i in range(12) if kind not in CLASSES]


def mixed(kind, rng):
    row = {
        "bytes": rng.randint(900, 1100) * (3 if kind == "b" else 1),
        "rate": None if rng.random() < 0.1 else round(rng.uniform(0.4, 0.6), 3),
        "proto": "udp" if kind == "benign" else "tcp",
        "flags": [flag for flag in "SAF" if rng.random() < 0.6],
        "signed": kind == "benign",
    }
    return {**row, "bytes": 5_000_000, "proto": "sctp"} if kind == "new" else row


SHAPES = {"numeric": numeric, "tokens": tokens, "mixed": mixed}
PLANTED = {
    "numeric": {"6", "9"},
    "tokens": {f"new·'{i}" for i in range(12)},
    "mixed": {"bytes", "proto"},
}


def drawn(shape, kinds, count, seed=1):
    rng = random.Random(seed)
    return [SHAPES[shape](kind, rng) for _ in range(count) for kind in kinds]


def edited(row, edits):
    row = {**row, "flags": [*row["flags"]]} if isinstance(row, dict) else [*row]
    for edit in edits:
        if edit.feature_index:
            row[edit.feature_index - 1] = float(edit.expected)
        elif isinstance(row, list):
            getattr(row, {"add": "append", "remove": "remove"}[edit.action])(edit.feature)
        elif edit.feature == "flags":
            row["flags"] = list({*row["flags"], edit.expected} - {edit.value, None})
        elif edit.feature == "proto" or edit.expected is None:
            row[edit.feature] = edit.expected
        else:
            row[edit.feature] = float(edit.expected)
    return row


class Lab:
    """Models named SHAPE_METHOD, trained on first use on the table of that shape."""

    def __init__(self, db):
        self.db = db
        self.trained = set()
        for shape in SHAPES:
            db.execute(f"""CREATE TABLE "{shape}" (id serial PRIMARY KEY, features jsonb,
                           malicious bool, family text, seen_at date DEFAULT '2020-01-01')""")
            db.cursor().executemany(
                f'INSERT INTO "{shape}" (features, malicious, family) VALUES (%s, %s, %s)',
                [
                    (Jsonb(row), kind != "benign", kind)
                    for row, kind in zip(drawn(shape, CLASSES, 150, 0), itertools.cycle(CLASSES))
                ],
            )

    def query(self, text, *parameters):
        return self.db.cursor(row_factory=namedtuple_row).execute(text, parameters).fetchall()

    def model(self, shape, method="auto", verdicts=True):
        name = f"{shape}_{method}" + ("" if verdicts else "_families")
        if name not in self.trained:
            self.query(
                "SELECT mdrift.train(%s, %s, malicious => %s, options => %s)",
                *(name, f'"{shape}"', "malicious" if verdicts else None),
                Jsonb({"method": method, **METHODS[method]}),
            )
            self.trained.add(name)
        return name

    def call(self, function, model, row, *more):
        arguments = ", ".join(["%s"] * (2 + len(more)))
        return self.query(f"SELECT * FROM mdrift.{function}({arguments})", model, Jsonb(row), *more)

    def score(self, model, row):
        return self.call("score", model, row)[0]

    def over(self, aggregate, model, rows):
        return self.query(
            f"""SELECT * FROM unnest((SELECT mdrift.{aggregate} FROM jsonb_array_elements(%s)
                WITH ORDINALITY r (features, n)))""",
            model,
            Jsonb(rows),
        )

    def groups(self, model, rows):
        return self.over("group_drift(%s, features, (n - 1)::text)", model, rows)


@pytest.fixture(scope="module")
def lab(module_db):
    return Lab(module_db)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", SHAPES)
def test_edits_clear_the_flag_and_give_the_promised_drift(lab, shape, method):
    model = lab.model(shape, method)
    rows = drawn(shape, ["new"], 4) + drawn(shape, CLASSES, 30)
    flagged = [row for row in rows if lab.score(model, row).is_drift]
    assert flagged
    for row in flagged:
        edits = lab.call("explain", model, row)
        assert [edit.step for edit in edits] == list(range(1, len(edits) + 1))
        for edit in edits:
            after = lab.score(model, edited(row, edits[: edit.step]))
            assert after.drift == edit.drift_after
            assert after.is_drift == edit.is_drift_after == (edit.step < len(edits))
        assert not edits[-1].is_drift_after
        for spared in edits:
            assert lab.score(model, edited(row, [e for e in edits if e != spared])).is_drift


@pytest.mark.parametrize("method", FAST)
@pytest.mark.parametrize("shape", SHAPES)
def test_planted_features_are_recovered(lab, shape, method):
    model = lab.model(shape, method)
    rows = drawn(shape, ["new"], 20)
    planted = [[e.feature in PLANTED[shape] for e in lab.call("explain", model, r)] for r in rows]
    assert all(sum(edits) >= 2 for edits in planted)
    assert np.mean(np.concatenate(planted)) >= 0.75
    traits = lab.over("traits(%s, features)", model, rows)
    assert {t.feature for t in traits[: len(PLANTED[shape])]} == PLANTED[shape]


def test_wide_rows_are_tried_in_blocks(lab):
    model = lab.model("tokens", "trees")
    (plain,) = drawn("tokens", ["benign"], 1)
    row = plain + [f"idle{i}" for i in range(1500)]
    parts = lab.call("attribute", model, row)
    assert {part.feature for part in parts} <= {*plain, None}
    assert sum(part.contribution for part in parts) == pytest.approx(
        sum(part.contribution for part in lab.call("attribute", model, plain))
    )
    edits = lab.call("counterfactual", model, row)
    assert len(edits) < 15 and lab.score(model, edited(row, edits)).predicted_malicious

    # Too many edits would be needed to clear it.
    assert [edit.is_drift_after for edit in lab.call("explain", model, row)] == [True] * 10


def test_values_are_in_the_users_units(lab):
    row = {"bytes": 5_000_000, "rate": 0.5, "proto": "sctp", "flags": [], "colour": "red"}
    edits = {e.feature: e for e in lab.call("explain", lab.model("mixed"), row, "a")}
    size, proto, colour = edits["bytes"], edits["proto"], edits["colour"]
    assert (size.value, size.action, size.unseen) == ("5000000", "set", False)
    assert 900 <= int(size.expected) <= 1100
    assert (proto.value, proto.expected, proto.action, proto.unseen) == ("sctp", "tcp", "set", True)
    assert (colour.value, colour.expected, colour.action) == ("red", None, "remove")
    assert colour.unseen and colour.feature_index is None


def test_positions_take_the_given_names(lab):
    edits = lab.query(
        """SELECT e.feature, e.feature_index, e.value FROM mdrift.explain(
               (SELECT mdrift.fit(features, family, %s) FROM "numeric"), %s::float8[]) e""",
        Jsonb({"method": "trees", "trees": 2, "feature_names": list("ABCDEFGHIJ")}),
        drawn("numeric", ["new"], 1)[0],
    )
    assert sorted(edits[:2], key=str) == [("F", 6, "2500"), ("I", 9, "0.25")]


@pytest.mark.parametrize("method", METHODS)
def test_a_named_family_is_reached(lab, method):
    model = lab.model("tokens", method)
    (row,) = drawn("tokens", ["a"], 1)
    edits = lab.call("explain", model, row, "b")
    after = lab.score(model, edited(row, edits))
    assert {edit.family for edit in edits} == {"b"}
    assert (after.nearest_family, after.is_drift) == ("b", False)
    edits = lab.call("counterfactual", model, row, "b")
    assert lab.score(model, edited(row, edits)).predicted_family == "b"
    assert lab.call("counterfactual", model, row, "a") == []


def test_an_ordinary_row_gets_its_largest_differences(lab):
    model = lab.model("numeric")
    ((row,),) = lab.query('SELECT features FROM "numeric" WHERE id = 2')
    assert not lab.score(model, row).is_drift
    edits = lab.call("explain", model, row)
    gaps = [abs(math.log(float(e.value) / float(e.expected))) for e in edits]
    assert len(edits) == 10 and min(gaps[:3]) > max(gaps[-3:])


@pytest.mark.parametrize("verdicts", [True, False])
@pytest.mark.parametrize(("shape", "method"), list(zip([*SHAPES, "tokens"], METHODS, strict=True)))
def test_counterfactuals_change_the_verdict(lab, shape, method, verdicts):
    model = lab.model(shape, method, verdicts)
    for row in drawn(shape, CLASSES, 3):
        edits = lab.call("counterfactual", model, row)
        before, after = lab.score(model, row), lab.score(model, edited(row, edits))
        field = "predicted_malicious" if verdicts else "predicted_family"
        assert getattr(before, field) != getattr(after, field)
        assert edits[-1].p_after == (after.p_malicious if verdicts else after.p_family)
        assert edits[-1].family_after == after.predicted_family
        assert not any(edit.feature.startswith("common") for edit in edits[:1])


@pytest.mark.parametrize("verdicts", [True, False])
@pytest.mark.parametrize(("shape", "method"), list(zip([*SHAPES, "tokens"], METHODS, strict=True)))
def test_contributions_add_up_to_the_verdict(lab, shape, method, verdicts):
    model = lab.model(shape, method, verdicts)
    for row in drawn(shape, [*CLASSES, "new"], 2):
        parts, score = lab.call("attribute", model, row), lab.score(model, row)
        total = sum(part.contribution for part in parts)
        p = score.p_malicious if verdicts else score.p_family
        assert 0.5 + math.tanh(total / 2) / 2 == pytest.approx(p, rel=1e-3, abs=1e-6)
        assert [part.feature is None for part in parts] == [False] * (len(parts) - 1) + [True]


def test_contributions_are_shapley_values(lab):
    model = lab.model("tokens")
    row = ["benign0", "benign1", "a0", "b2", "common3"]
    odds = {}
    for size in range(len(row) + 1):
        for subset in itertools.combinations(row, size):
            p = lab.score(model, list(subset)).p_malicious
            odds[frozenset(subset)] = math.log(p / (1 - p))
    exact = Counter()
    for order in itertools.permutations(row):
        for i, token in enumerate(order):
            exact[token] += (odds[frozenset(order[: i + 1])] - odds[frozenset(order[:i])]) / 120
    found = {part.feature: part.contribution for part in lab.call("attribute", model, row)}
    assert found.pop(None) == pytest.approx(odds[frozenset()], abs=0.01)
    assert found == pytest.approx(dict(exact), abs=0.05 * max(map(abs, exact.values())))
    assert found["benign0"] < 0 < found["a0"]


@pytest.mark.parametrize("k", [7, 10**9])
def test_neighbors_are_the_nearest_rows(lab, k):
    (row,) = drawn("tokens", ["new"], 1)
    source = {str(r.id): r for r in lab.query("TABLE tokens")}
    distance = {
        key: len({*row} ^ {*r.features}) / (len({*row, *r.features}) + 1)
        for key, r in source.items()
    }
    least = sorted({frozenset(r.features): distance[key] for key, r in source.items()}.values())
    found = lab.call("neighbors", lab.model("tokens"), row, k)
    assert [n.distance for n in found] == pytest.approx(least[:k], abs=1e-5)
    for n in found:
        assert n.distance == pytest.approx(distance[n.id], abs=1e-5)
        assert (n.malicious, n.family) == (source[n.id].malicious, source[n.id].family)


def test_neighbor_ids_follow_the_source(lab):
    model = lab.model("numeric")
    ((row,),) = lab.query('SELECT features FROM "numeric" WHERE id = 5')
    with lab.db.transaction(force_rollback=True):
        assert lab.call("neighbors", model, row, 1)[0].id == "5"
        lab.db.execute("""INSERT INTO "numeric" SELECT 0, features, false FROM "numeric"
                          WHERE id = 5; UPDATE "numeric" SET id = 9999 WHERE id = 5""")
        assert lab.call("neighbors", model, row, 1)[0].id == "9999"
        lab.db.execute('DROP TABLE "numeric"')
        assert lab.call("neighbors", model, row, 1)[0][:4] == (1, None, True, "a")


@pytest.mark.parametrize("method", FAST)
def test_projection_is_the_first_two_principal_components(lab, method):
    model = lab.model("tokens", method)
    rows = lab.query(
        f"""SELECT features, p.x, p.y, {"mdrift.embed(m, features)" if method == "auto" else 0} AS e
            FROM (SELECT DISTINCT ON (features) features, %s::text AS m FROM tokens) t,
                 mdrift.project(m, features) p""",
        model,
    )
    names = sorted({token for r in rows for token in r.features})
    points = np.array([r.e or [name in r.features for name in names] for r in rows], float)
    left, lengths, _ = np.linalg.svd(points - points.mean(0), full_matrices=False)
    for axis, found in enumerate(np.array([(r.x, r.y) for r in rows]).T):
        expected = left[:, axis] * lengths[axis] * np.sign(left[:, axis] @ found)
        assert found == pytest.approx(expected, abs=0.01 * np.abs(expected).max())


@pytest.mark.parametrize("count", [30, 12000])  # the second is more than is linked at once
def test_two_new_families_make_two_groups(lab, count):
    model = lab.model("tokens", "trees")
    rows = drawn("tokens", ["new", "other", "new"], count // 3)
    rows = [[*row, f"own{i}"] for i, row in enumerate(rows)]
    new, other = lab.groups(model, rows)
    assert new.ids == [str(i) for i in range(count) if i % 3 != 1]
    assert other.ids == [str(i) for i in range(count) if i % 3 == 1]
    assert (new.candidate, new.size, new.nearest_family) == (1, count * 2 // 3, "a")
    assert new.representative in new.ids and other.representative in other.ids


def test_groups_ignore_the_order_of_rows(lab):
    model = lab.model("numeric")
    rows = drawn("numeric", ["new", *CLASSES], 40)

    def summary(ordered):
        return [
            (sorted(ordered[int(i)] for i in g.ids), ordered[int(g.representative)], g.drift)
            for g in lab.groups(model, ordered)
        ]

    assert summary(rows) == summary(rows[::-1])
    assert summary(rows)[0][0] == sorted(rows[::4])


def test_unreadable_rows_are_left_out_with_a_warning(lab):
    model, warnings = lab.model("numeric"), []

    def note(notice):
        warnings.append(notice.message_primary)

    lab.db.add_notice_handler(note)
    (group,) = lab.groups(model, [[1, 2], *drawn("numeric", ["new"], 3)])
    lab.db.remove_notice_handler(note)
    assert group.ids == ["1", "2", "3"]
    assert len(warnings) == 1 and "cannot read 1 of 4 rows: expected 10 features" in warnings[0]


def test_candidate_families_of_a_period(lab):
    model = lab.model("mixed")
    with lab.db.transaction(force_rollback=True):
        for day, count in (("2020-02-01", 7), ("2020-03-01", 5)):
            lab.db.execute(
                "INSERT INTO mixed (features, seen_at) SELECT jsonb_array_elements(%s), %s",
                (Jsonb(drawn("mixed", ["new"], count) * 2), day),
            )
        lab.db.execute("SET LOCAL search_path = ''")
        period = "mdrift.candidate_families(%s, '2020-02-01', '2020-03-01')"
        assert lab.query(f"SELECT size, distinct_rows FROM {period}", model) == [(14, 7)]
        unseen = f"SELECT feature, category FROM {period}, unnest(traits) WHERE unseen"
        assert lab.query(unseen, model) == [("proto", "sctp")]
        assert lab.query("SELECT * FROM mdrift.candidate_families(%s, '2021-01-01')", model) == []


def test_traits_by_group_match_plain_means(lab):
    found = lab.query(
        """SELECT family, t.* FROM (SELECT family, mdrift.traits(%s, features) FROM mixed
           GROUP BY family) g, unnest(traits) t""",
        lab.model("mixed"),
    )
    source = lab.query("TABLE mixed")

    def plain(trait, rows):
        values = [r.features[trait.feature] for r in rows]
        if trait.missing or trait.category:
            return np.mean([trait.category in (v if isinstance(v, list) else [v]) for v in values])
        return np.mean([value for value in values if value is not None])

    assert {t.family for t in found} == set(CLASSES) and any(t.missing for t in found)
    for t in found:
        assert t.mean == pytest.approx(plain(t, [r for r in source if r.family == t.family]), 1e-5)
        assert t.training_mean == pytest.approx(plain(t, source), 1e-5)


@pytest.mark.parametrize(
    ("call", "needs_read"),
    [
        ("explain(%s, '{a0,b0}')", True),
        ("counterfactual(%s, '{a0}')", True),
        ("neighbors(%s, '{a0}')", True),
        ("traits(%s, '{a0}')", True),
        ("group_drift(%s, '{x}', '1')", True),
        ("attribute(%s, '{a0}')", False),
        ("project(%s, '{a0}')", False),
    ],
)
def test_reference_rows_need_the_read_privilege(lab, call, needs_read):
    model = lab.model("tokens")
    for privilege in ("score", "read"):
        with lab.db.transaction(force_rollback=True):
            lab.db.execute("CREATE ROLE analyst")
            lab.query("SELECT mdrift.grant_model(%s, 'analyst', %s)", model, privilege)
            lab.db.execute("SET LOCAL ROLE analyst")
            if needs_read and privilege == "score":
                with pytest.raises(psycopg.errors.InsufficientPrivilege):
                    lab.query(f"SELECT mdrift.{call} AS result", model)
            else:
                assert lab.query(f"SELECT mdrift.{call} AS result", model)


def test_nulls_give_nothing(lab):
    model = lab.model("tokens")
    for function in ("explain", "counterfactual", "attribute", "neighbors"):
        assert lab.query(f"SELECT * FROM mdrift.{function}(%s, NULL::text[])", model) == []
        assert lab.query(f"SELECT * FROM mdrift.{function}(NULL::mdrift.model, '{{a}}')") == []
    assert lab.query(
        "SELECT mdrift.traits(%s, NULL::text[]), mdrift.group_drift(%s, NULL::text[], '1')",
        *(model, model),
    ) == [(None, None)]
    assert lab.query(
        "SELECT size, representative, ids FROM unnest((SELECT mdrift.group_drift(%s, '{}', NULL)))",
        model,
    ) == [(1, None, [None])]


@pytest.mark.parametrize(
    ("call", "sqlstate", "message"),
    [
        ("explain(%s, '{a0}', 'c')", "22023", 'no family "c"'),
        ("attribute(%s, B'101')", "22000", "expected named features"),
        ("traits(%s, B'101')", "22000", "expected named features"),
        ("neighbors(%s, '{a0}', 0)", "22023", "at least 1"),
        ("explain(%s, ARRAY(SELECT generate_series(1, 101000)::text))", "54000", "100000 features"),
        (
            "group_drift(mdrift.configure(%s, '{\"drift_alpha\": 1e-5}'), '{a0}', '1')",
            "0A000",
            "too few calibration rows",
        ),
    ],
)
def test_bad_input_is_refused(lab, call, sqlstate, message):
    model = lab.model("tokens")
    with pytest.raises(psycopg.Error, match=message) as caught:
        lab.query(f"SELECT mdrift.{call}", model)
    assert caught.value.sqlstate == sqlstate
