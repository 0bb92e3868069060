"""Named models: training, versions, snapshots and privileges."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from psycopg import errors

from loop_support import OPTIONS, add, add_version, column, new_role, notices, one, train

THRESHOLD = "SELECT (mdrift.describe('m') #> '{options,threshold}')::float8"
DEPLOYED = "SELECT deployed_version FROM mdrift.models WHERE name = 'm'"


def wait_until_blocked(db, other):
    while not one(db, "SELECT cardinality(pg_blocking_pids(%s))", other.info.backend_pid):
        time.sleep(0.01)


def test_a_name_stands_for_the_model_that_fit_gives(db):
    train(db)
    assert one(
        db,
        f"""SELECT mdrift.fit(features, malicious, family, '{OPTIONS}')::bytea
                   = mdrift.get_model('m')::bytea FROM samples""",
    )
    assert one(
        db,
        """SELECT bool_and(mdrift.score('m', features)
            = mdrift.score(mdrift.get_model('m'), features))
           FROM samples""",
    )
    plan = "".join(column(db, "EXPLAIN VERBOSE SELECT mdrift.drift('m', features) FROM samples"))
    assert len(plan) < 500

    count = "SELECT count(*) FROM samples WHERE (mdrift.predict('m', features)).predicted_malicious"
    serial = one(db, count)
    db.execute("SET parallel_setup_cost = 0; SET min_parallel_table_scan_size = 0")
    db.execute("SET jit_above_cost = 0")
    assert "Gather" in "".join(column(db, f"EXPLAIN {count}"))
    assert one(db, count) == serial > 0


def test_retrain_sees_added_corrected_and_removed_labels(db):
    train(db)
    db.execute("""
        INSERT INTO samples SELECT i, '2020-02-01', ARRAY[4 + sin(i), -6, 6], true, 'new'
        FROM generate_series(1001, 1060) i;
        UPDATE samples SET family = 'renamed' WHERE family = 'a';
        UPDATE samples SET malicious = NULL, family = NULL WHERE family = 'b'""")
    assert one(db, "SELECT mdrift.retrain('m')") == 2
    assert one(db, DEPLOYED) == 2
    classes = one(db, "SELECT mdrift.describe('m') -> 'classes'")
    assert {c["family"]: c["rows"] for c in classes} == {"benign": 400, "new": 60, "renamed": 100}
    assert one(db, "SELECT mdrift.retrain('m', deploy => false, until => '2020-02-01')") == 3
    assert one(db, DEPLOYED) == 2
    versions = db.execute("SELECT parent, labels FROM mdrift.model_versions ORDER BY version")
    assert versions.fetchall() == [(None, 600), (1, 560), (2, 500)]

    add(db, 2001, 2300, labelled=True)
    db.execute("SELECT mdrift.deploy('m', mdrift.retrain('m', since => '2020-02-01'))")
    add_version(db, 0.4)
    last = one(db, "SELECT mdrift.retrain('m')")
    assert one(db, "SELECT labels FROM mdrift.model_versions WHERE version = %s", last) == 360


def test_a_bad_or_failed_retrain_leaves_the_deployed_version(db):
    train(db)
    with pytest.raises(errors.NumericValueOutOfRange):
        db.execute("""SELECT mdrift.retrain('m', '{"method": "hcc", "hidden": [4], "epochs": 50,
                                                  "learning_rate": 1e30}')""")

    # A labelling pipeline that calls everything malware.
    db.execute("""INSERT INTO samples SELECT i, '2020-02-01', ARRAY[sin(i), cos(i * 1.3),
               sin(i * 2.7)],
                         true, 'a' FROM generate_series(1001, 4000) i""")
    messages = notices(db)
    assert one(db, "SELECT mdrift.retrain('m')") == 2
    assert one(db, DEPLOYED) == 1
    assert "not deployed" in messages[0]
    assert "held-out" in one(db, "SELECT note FROM mdrift.model_versions WHERE version = 2")

    changed = column(db, "SELECT id::bigint FROM mdrift.compare_versions('m', 1, 2) ORDER BY 1")
    assert changed
    assert changed == column(
        db,
        """SELECT id FROM samples, mdrift.predict(mdrift.get_model('m', 1), features) a,
                  mdrift.predict(mdrift.get_model('m', 2), features) b
           WHERE a.predicted_malicious <> b.predicted_malicious ORDER BY 1""",
    )


def test_deploy_prune_and_drop(db):
    train(db)
    assert [add_version(db, t) for t in (0.2, 0.3, 0.4)] == [2, 3, 4]
    db.execute("SELECT mdrift.deploy('m', 2, 'too many alarms')")
    assert one(db, THRESHOLD) == 0.2
    log = db.execute("SELECT version, deployed_by, reason FROM mdrift.deployments ORDER BY number")
    assert log.fetchall()[-2:] == [(4, "postgres", "save"), (2, "postgres", "too many alarms")]
    assert one(db, "SELECT mdrift.prune('m', 1)") == 2
    assert column(db, "SELECT version FROM mdrift.model_versions ORDER BY 1") == [2, 4]
    assert add_version(db, 0.6) == 5
    db.execute("SELECT mdrift.drop_model('m'), mdrift.drop_model('m', if_exists => true)")
    assert one(db, "SELECT count(*) FROM pg_class WHERE relname LIKE 'm$%'") == 0


@pytest.mark.parametrize(
    ("call", "error"),
    [
        ("train('m', 'samples')", errors.DuplicateObject),
        ("train(repeat('x', 48), 'samples')", errors.InvalidName),
        ("train(NULL, 'samples')", errors.InvalidName),
        ("train('n', NULL)", errors.WrongObjectType),
        ("train('n', 'samples', family => 'nope')", errors.UndefinedColumn),
        ("train('n', 'samples', seen_at => 'id')", errors.DatatypeMismatch),
        ("train('n', 'samples', malicious => 'family')", errors.DatatypeMismatch),
        ("train('n', 'samples', columns => '{id,malicious}')", errors.InvalidParameterValue),
        ("train('n', 'samples', since => '2030-01-01')", errors.DataException),
        ("train('n', 'samples', options => '[]')", errors.InvalidParameterValue),
        ("retrain('nope')", errors.UndefinedObject),
        ("drift(repeat('m', 100000), '{1,2,3}')", errors.UndefinedObject),
        ("deploy('m', 7)", errors.UndefinedObject),
        ("deploy('m', NULL)", errors.NullValueNotAllowed),
        ("save('m', NULL)", errors.NullValueNotAllowed),
        ("prune('m', 0)", errors.InvalidParameterValue),
        ("grant_model('m', 'public', 'all')", errors.InvalidParameterValue),
        ("rescore('m')", errors.ObjectNotInPrerequisiteState),
        ("watch('m', timezone => 'Mars/Olympus')", errors.InvalidParameterValue),
        ("watch('m', 'samples')", errors.DuplicateTable),
        ("pick('m', -1)", errors.InvalidParameterValue),
        ("pick('m', 1, audit => 2)", errors.InvalidParameterValue),
        ("pick('m', 1, strategy => 'best')", errors.InvalidParameterValue),
        ("backtest('samples', '2020-01-01', 1, period => '0')", errors.InvalidParameterValue),
        ("backtest('samples', '2020-01-01', 1, strategy => 'x')", errors.InvalidParameterValue),
        ("backtest('samples', '2030-01-01', 1)", errors.NoDataFound),
        ("backtest('samples', '2019-01-01', 1, period => '1 s')", errors.ProgramLimitExceeded),
    ],
)
def test_bad_arguments_change_nothing(module_db, call, error):
    if not column(module_db, "SELECT name FROM mdrift.models"):
        train(module_db)
    with pytest.raises(error):
        module_db.execute(f"SELECT mdrift.{call}")
    assert one(module_db, "SELECT name, version FROM mdrift.model_versions") == ("m", 1)


def test_each_statement_uses_the_version_that_its_snapshot_sees(db, server):
    train(db)
    add_version(db, 0.2, deploy=False)

    # PL/pgSQL keeps a simple expression's state for the whole transaction.
    db.execute("""CREATE FUNCTION threshold() RETURNS float8 LANGUAGE plpgsql
                  AS $$ BEGIN RETURN mdrift.describe('m') #> '{options,threshold}'; END $$""")
    with server.connect(db.info.dbname) as other:
        with db.transaction():
            with other.transaction(force_rollback=True):
                other.execute("SELECT mdrift.deploy('m', 2)")
                assert (one(other, THRESHOLD), one(db, "SELECT threshold()")) == (0.2, 0.5)
            with other.transaction():
                other.execute("SELECT mdrift.deploy('m', 2)")
                assert one(db, "SELECT threshold()") == 0.5
            assert one(db, "SELECT threshold()") == 0.2
            with db.transaction(force_rollback=True):
                db.execute("SELECT mdrift.deploy('m', 1)")
                assert one(db, "SELECT threshold()") == 0.5
            assert one(db, "SELECT threshold()") == 0.2

        db.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        other.execute("SELECT mdrift.deploy('m', 1), mdrift.prune('m', 1)")
        assert one(db, THRESHOLD) == 0.2
        with pytest.raises(errors.SerializationFailure):
            db.execute("SELECT mdrift.prune('m', 1)")
        db.execute("ROLLBACK")

        other.execute("SELECT mdrift.drop_model('m')")
        other.execute("""SELECT mdrift.train('m', 'samples',
                             options => '{"method": "trees", "trees": 2, "threshold": 0.7}')""")
        assert one(db, "SELECT threshold()") == 0.7


def test_retrains_take_turns_and_block_no_scoring(db, server):
    train(db, watch=True)
    with (
        server.connect(db.info.dbname) as first,
        server.connect(db.info.dbname) as second,
        ThreadPoolExecutor() as pool,
    ):
        with first.transaction():
            first.execute("SELECT mdrift.retrain('m')")
            waiting = pool.submit(one, second, "SELECT mdrift.retrain('m')")
            wait_until_blocked(db, second)
            db.execute("SET lock_timeout = '20s'")
            add(db, 601, 601)
        assert waiting.result() == 3
        assert one(db, "SELECT model_version FROM samples_scores WHERE id = 601") == 1
        assert one(db, "SELECT parent FROM mdrift.model_versions WHERE deployed") == 2

        # A rollback that is made while a retrain runs is not overridden by it.
        with first.transaction():
            first.execute("LOCK samples")
            waiting = pool.submit(one, second, "SELECT mdrift.retrain('m')")
            wait_until_blocked(db, second)
            db.execute("SELECT mdrift.deploy('m', 1)")
        assert (waiting.result(), one(db, DEPLOYED)) == (4, 1)


def test_memory_stays_bounded_over_many_versions(db):
    train(db)
    used = "SELECT sum(total_bytes)::bigint FROM pg_backend_memory_contexts"
    sizes = []
    for first in (100, 200):
        for thousandths in range(first, first + 100):
            add_version(db, thousandths / 1000)
            assert one(db, THRESHOLD) == thousandths / 1000
        sizes.append(one(db, used))
    assert sizes[1] - sizes[0] < 20 * one(db, "SELECT length(mdrift.get_model('m')::bytea)")


def test_privileges(db):
    owner, user = new_role(db), new_role(db)
    db.execute(f"GRANT CREATE ON SCHEMA public TO {owner}; SET ROLE {owner}")
    train(db)
    db.execute(f"GRANT SELECT ON samples TO {user}")
    needs = {
        "SELECT mdrift.drift('m', '{1,2,3}')": 1,
        "SELECT mdrift.pick('m', 1)": 1,
        "SELECT mdrift.get_model('m')": 2,
        "SELECT mdrift.configure('m', '{}')": 2,
        'SELECT model FROM mdrift_store."m$versions"': 2,
        "SELECT mdrift.retrain('m')": 3,
        "SELECT mdrift.deploy('m', 1), mdrift.prune('m', 1)": 3,
        "SELECT mdrift.grant_model('m', 'public')": 4,
        "SELECT mdrift.set_source('m', 'samples')": 4,
        "SELECT mdrift.drop_model('m')": 4,
        """INSERT INTO mdrift_store."m$deployments" (number, version, deployed_by)
           VALUES (99, 1, 'another')""": 4,
    }
    steps = [("revoke", "score", 0), ("grant", "score", 1), ("grant", "read", 2)]
    steps += [("grant", "manage", 3), ("revoke", "read", 1), ("revoke", "score", 0)]
    for action, privilege, level in steps:
        db.execute(f"SET ROLE {owner}; SELECT mdrift.{action}_model('m', '{user}', '{privilege}')")
        db.execute(f"SELECT mdrift.drift('m', '{{1,2,3}}'); SET ROLE {user}")
        assert one(db, "SELECT count(*) FROM mdrift.models") == min(level, 1)
        for statement, needed in needs.items():
            if level >= needed:
                db.execute(statement)
            else:
                with pytest.raises(errors.InsufficientPrivilege):
                    db.execute(statement)

    db.execute("RESET ROLE")
    assert one(db, "SELECT deployed_by FROM mdrift.deployments WHERE number = 2") == user
    rows = "mdrift.registry_rows(NULL::mdrift.registry_version)"
    assert one(db, f"SELECT count((entry).model), count(*) FROM {rows}") == (0, 2)


def test_training_and_picking_obey_row_and_column_privileges(db):
    train(db)
    add(db, 601, 700)
    user = new_role(db)
    db.execute(f"""
        ALTER TABLE samples ADD secret text, ENABLE ROW LEVEL SECURITY;
        CREATE POLICY even ON samples USING (id % 2 = 0);
        GRANT SELECT (id, seen_at, features, malicious, family) ON samples TO {user};
        SET ROLE {user};
        SELECT mdrift.train('own', 'samples', options => '{OPTIONS}')""")
    assert one(db, "SELECT labels FROM mdrift.model_versions") == 300
    assert one(db, "SELECT count(*), max(id::int % 2) FROM mdrift.pick('own', 100)") == (50, 0)
    with pytest.raises(errors.InsufficientPrivilege):
        db.execute("SELECT mdrift.train('more', 'samples', columns => '{features,secret}')")
