"""docs/sharding.md on a coordinator and two shards, and the catalog facts that Citus needs."""

import re
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest

from loop_support import add, column, one
from private_server import Server

PAGE = (Path(__file__).resolve().parents[2] / "docs/sharding.md").read_text()
BLOCKS = dict(re.findall(r"<!-- not run: (.+?) -->\n```sql\n(.*?)```", PAGE, re.S))
TRAIN = BLOCKS["on the coordinator, once it has labelled rows"].replace(
    "'samples'", """'samples', options => '{"hidden": [16, 4], "epochs": 3, "trees": 5}'"""
)
MODEL = "SELECT mdrift.get_model('android')"
SCORES = "SELECT id, drift, is_drift, p_malicious, pseudo_loss, error FROM {} ORDER BY id"


def add_new_rows(db):
    """Rows that arrive while the table is watched. Some then move away from the training rows."""
    add(db, 601, 900)
    db.execute("UPDATE samples SET features[3] = id / 10.0 WHERE id > 840")
    db.execute("DELETE FROM samples WHERE id = 700")


@pytest.fixture(scope="module")
def cluster(server, module_db):
    """`whole` is one server with the same rows, on which the shards' views are plain views."""
    with ExitStack() as cleanup:
        coordinator, shards = module_db, []
        coordinator.execute("CREATE EXTENSION postgres_fdw")
        for number in range(2):
            shard = Server()
            cleanup.callback(shard.remove)
            shard.start()
            shards.append(cleanup.enter_context(shard.connect()))
            shards[-1].execute("CREATE EXTENSION mdrift;" + BLOCKS["on each shard"])
            coordinator.execute(f"""
                CREATE SERVER shard{number} FOREIGN DATA WRAPPER postgres_fdw
                    OPTIONS (host '{shard.folder}', port '5432', dbname 'postgres');
                CREATE USER MAPPING FOR postgres SERVER shard{number} OPTIONS (user 'postgres')""")
        coordinator.execute(BLOCKS["on the coordinator"])

        server.create_database("whole")
        cleanup.callback(server.drop_database, "whole")
        whole = cleanup.enter_context(server.connect("whole"))
        whole.execute(BLOCKS["on each shard"])

        for db in (coordinator, whole):
            add(db, 1, 600, "2020-01-01", labelled=True)
            db.execute(TRAIN)
        for db in shards:
            db.execute("SELECT mdrift.save('android', %s)", [one(coordinator, MODEL)])
        for db in (*shards, whole):
            db.execute(BLOCKS["on each shard, once it has the model"])
        coordinator.execute(BLOCKS["on the coordinator, once the shards have the views"])
        for db in (coordinator, whole):
            add_new_rows(db)
        yield SimpleNamespace(coordinator=coordinator, shards=shards, whole=whole)


def remote_scans(db, query):
    """The statement that each foreign scan sent, and the number of rows that came back."""

    def walk(node):
        if "Remote SQL" in node:
            yield node["Remote SQL"], node["Actual Rows"] + node.get("Rows Removed by Filter", 0)
        for child in node.get("Plans", ()):
            yield from walk(child)

    return list(walk(one(db, f"EXPLAIN (ANALYZE, VERBOSE, FORMAT json) {query}")[0]["Plan"]))


def same_rows(cluster, sharded, plain):
    rows = cluster.coordinator.execute(sharded).fetchall()
    assert rows and rows == cluster.whole.execute(plain).fetchall()
    return rows


def test_training_fetches_only_labelled_rows_and_gives_the_same_model(cluster):
    assert one(cluster.coordinator, MODEL) == one(cluster.whole, MODEL)
    rows = one(cluster.coordinator, "SELECT mdrift.source_query('android')")
    scans = remote_scans(
        cluster.coordinator, f"SELECT * FROM ({rows}) r WHERE labelled OR family IS NOT NULL"
    )
    assert sum(count for _, count in scans) == 600


def test_each_shard_watches_its_rows(cluster):
    counts = [one(shard, "SELECT count(*) FROM samples_scores") for shard in cluster.shards]
    assert sum(counts) == 899 and min(counts) > 300
    both = "(TABLE shard0.scores UNION ALL TABLE shard1.scores) s"
    same_rows(cluster, SCORES.format(both), SCORES.format("samples_scores"))


@pytest.mark.parametrize("view", ["fresh_scores", "scores"])
def test_only_the_top_k_travel(cluster, view):
    query, period = BLOCKS["the top k"], "WHERE seen_at >= '2020-02-01'"
    if view == "scores":
        query, period = query.replace(f"fresh_scores {period}", view), ""
    same_rows(
        cluster,
        query,
        f"""SELECT id, mdrift.drift('android', features) FROM samples {period}
            ORDER BY 2 DESC, 1 LIMIT 10""",
    )
    scans = remote_scans(cluster.coordinator, query)
    assert len(scans) == 2
    for statement, _ in scans:
        assert re.fullmatch(rf"SELECT id, drift FROM shared.{view} .*LIMIT 10::bigint", statement)


def test_a_condition_on_a_model_value_runs_on_the_shards(cluster):
    query = BLOCKS["a condition"]
    rows = same_rows(cluster, query, query)
    scans = remote_scans(cluster.coordinator, query)
    assert len(scans) == 2 and all("mdrift.drift($1" in statement for statement, _ in scans)
    assert sum(count for _, count in scans) == len(rows) < 300


@pytest.mark.parametrize(
    "query",
    [
        "SELECT id FROM samples WHERE mdrift.drift('android', features) > 0.5",
        f"SELECT mdrift.drift(({MODEL}), features) FROM samples",
        "SELECT mdrift.profile(features) FROM samples",
    ],
)
def test_the_forms_that_the_page_warns_of_fetch_every_row(cluster, query):
    assert sum(count for _, count in remote_scans(cluster.coordinator, query)) == 899


def test_an_order_by_a_model_value_is_sent_without_its_limit(cluster):
    query = f"SELECT id FROM samples ORDER BY mdrift.drift(({MODEL}), features) DESC, id LIMIT 10"
    same_rows(cluster, query, query)
    first, second = (statement for statement, _ in remote_scans(cluster.coordinator, query))
    assert first == second and "ORDER BY mdrift.drift($1" in first and "LIMIT" not in first


def test_only_counts_travel(cluster):
    rows = same_rows(
        cluster,
        BLOCKS["counts"],
        """SELECT predicted_malicious, count(*), count(*) FILTER (WHERE is_drift)
           FROM samples, mdrift.score('android', features) GROUP BY 1 ORDER BY 1""",
    )
    scans = remote_scans(cluster.coordinator, BLOCKS["counts"])
    assert len(scans) == 2
    assert all("count(*)" in statement and count <= len(rows) for statement, count in scans)


def test_only_profiles_travel(cluster):
    rows = same_rows(
        cluster,
        BLOCKS["profiles"],
        """SELECT * FROM mdrift.compare(
               (SELECT mdrift.profile(features) FROM samples WHERE seen_at < '2020-02-01'),
               (SELECT mdrift.profile(features) FROM samples WHERE seen_at >= '2020-02-01'))""",
    )
    assert [row[1] for row in rows if row[-1]] == [3]
    assert [count for _, count in remote_scans(cluster.coordinator, BLOCKS["profiles"])] == [1] * 4


def test_pick_on_the_coordinator(cluster):
    query = "SELECT * FROM mdrift.pick('android', 20, since => '2020-02-01')"
    same_rows(cluster, query, query)


def test_functions_of_a_model_value_are_immutable(module_db):
    functions = module_db.execute("""
        SELECT proname, provolatile = 'i' AND proparallel = 's' FROM pg_proc
        WHERE pronamespace = 'mdrift'::regnamespace
          AND 'mdrift.model'::regtype = ANY (proargtypes)
          AND obj_description(oid, 'pg_proc') NOT LIKE 'internal:%'""").fetchall()
    assert {"predict", "score", "drift", "explain", "refit"} <= {name for name, _ in functions}
    assert [name for name, immutable in functions if not immutable] == ["save"]


def test_which_aggregates_can_be_split(module_db):
    splittable = """
        SELECT DISTINCT proname FROM pg_aggregate
        JOIN pg_proc p ON p.oid = aggfnoid JOIN pg_type t ON t.oid = aggtranstype
        WHERE pronamespace = 'mdrift'::regnamespace AND aggkind = 'n'
          AND aggcombinefn <> 0 AND typtype <> 'p'"""
    assert set(column(module_db, splittable)) >= {"profile", "merge", "geometric_mean"}


@pytest.mark.parametrize(
    ("name", "argument", "types", "result"),
    [
        ("profile", "ARRAY[i % 7, sin(i)]", "anycompatible", "::text"),
        ("profile", "jsonb_build_object('a', i, 'b', 'x' || i % 3)", "anycompatible", "::text"),
        ("merge", "(SELECT mdrift.profile(ARRAY[i, j]) FROM generate_series(1, 3) j)",
         "mdrift.profile", "::text"),
        ("geometric_mean", "i", "float8", "::real"),
        ("geometric_mean", "i, i % 3", "float8, float8", "::real"),
    ],
)  # fmt: skip
def test_partial_states_combine_after_travelling_as_text(db, name, argument, types, result):
    """The aggregate is cut in two as Citus cuts it. One of the three workers has no rows."""
    step, state, combine, final, start = one(
        db,
        """SELECT (aggtransfn::oid::regprocedure)::text, aggtranstype::regtype::text,
                  aggcombinefn::text, aggfinalfn::text,
                  coalesce(', INITCOND = ' || quote_literal(agginitval), '')
           FROM pg_aggregate WHERE aggfnoid = %s::regprocedure""",
        f"mdrift.{name}({types})",
    )
    db.execute(f"""
        CREATE AGGREGATE worker({types}) (SFUNC = {step.split("(")[0]}, STYPE = {state} {start});
        CREATE AGGREGATE leader({state}) (SFUNC = {combine}, STYPE = {state}, FINALFUNC = {final}
                                          {start});
        CREATE TABLE sent AS
            SELECT (SELECT worker({argument})::text FROM generate_series(1, 200) i
                    WHERE i % 2 = part) AS state
            FROM generate_series(0, 2) part""")
    expected = one(db, f"SELECT mdrift.{name}({argument}){result} FROM generate_series(1, 200) i")
    assert expected and one(db, f"SELECT leader(state::{state}){result} FROM sent") == expected


def test_values_travel_as_text_and_in_binary(cluster):
    for query, type_name in ((MODEL, "model"), ("SELECT profile FROM shared.profiles", "profile")):
        source, target = cluster.shards
        for form in ("text", "binary"):
            target.execute(f"CREATE TEMP TABLE received (value mdrift.{type_name})")
            with (
                source.cursor().copy(f"COPY ({query}) TO STDOUT (FORMAT {form})") as sent,
                target.cursor().copy(f"COPY received FROM STDIN (FORMAT {form})") as received,
            ):
                received.write(b"".join(sent))
            assert column(target, "TABLE received") == column(source, query)
            target.execute("DROP TABLE received")
