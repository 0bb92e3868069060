"""Named models and watches through dumps, replicas and foreign servers."""

import time

import pytest

from loop_support import (
    COLUMNS,
    add,
    add_version,
    column,
    new_role,
    notices,
    one,
    train,
    wrong_scores,
)

SCORES = "SELECT * FROM samples_scores ORDER BY id"


def eventually(db, query, expected):
    deadline = time.monotonic() + 120
    while (found := one(db, query)) != expected and time.monotonic() < deadline:
        time.sleep(0.05)
    assert found == expected


def test_an_owner_who_is_no_superuser_dumps_and_restores(db, server):
    owner, user = new_role(db), new_role(db)
    db.execute(f"ALTER DATABASE {db.info.dbname} OWNER TO {owner}; SET ROLE {owner}")
    train(db, watch=True)
    add_version(db, 0.4)
    db.execute(f"""
        SELECT mdrift.grant_model('m', '{user}'), mdrift.save('orphan', mdrift.get_model('m'));
        CREATE TABLE gone (LIKE samples);
        SELECT mdrift.set_source('orphan', 'gone');
        DROP TABLE gone""")
    dump = server.folder / "loop.dump"
    server.run("pg_dump", "-U", owner, "-N", "mdrift", "-Fc", "-f", dump, db.info.dbname)

    # Only a superuser can create the extension, so it is there already, and its schema left out.
    server.create_database("restored")
    db.execute(f"RESET ROLE; ALTER DATABASE restored OWNER TO {owner}")
    server.run("pg_restore", "-U", owner, "-j2", "-e", "--no-comments", "-d", "restored", dump)
    with server.connect("restored", owner) as restored:
        assert restored.execute(SCORES).fetchall() == db.execute(SCORES).fetchall()
        assert column(restored, "SELECT source FROM mdrift.models ORDER BY name") == [
            "samples",
            None,
        ]
        assert one(restored, "SELECT mdrift.retrain('m')") == 3
        add(restored, 601, 610)
        assert wrong_scores(restored) == 0
    with server.connect("restored", user) as restored:
        assert one(restored, "SELECT name FROM mdrift.models") == "m"
    server.drop_database("restored")


@pytest.fixture
def primary(start_server):
    started = start_server({"wal_level": "logical"})
    started.create_database("live")
    return started


def test_standby_and_subscribers(primary, start_server):
    with primary.connect("live") as live:
        train(live, watch=True)
        add(live, 601, 610)
        with start_server(standby_of=primary).connect("live") as standby:
            threshold = "SELECT mdrift.describe('m') #>> '{options,threshold}'"
            assert one(standby, threshold) == "0.5"
            add_version(live, 0.4)
            eventually(standby, threshold, "0.4")
            messages = notices(standby)
            assert one(standby, "SELECT count(*) FROM mdrift.pick('m', 5, audit => 1)") == 5
            assert "not recorded" in messages[0]

        # One subscriber gets the samples and scores them itself. The other gets everything.
        live.execute("CREATE PUBLICATION own FOR TABLE samples")
        live.execute("CREATE PUBLICATION whole FOR ALL TABLES")
        schema = primary.folder / "schema.sql"
        primary.run("pg_dump", "-s", "-N", "mdrift", "--no-publications", "-f", schema, "live")
        for name in ("own", "whole"):
            primary.create_database(name)
            live.execute("SELECT pg_create_logical_replication_slot(%s, 'pgoutput')", [name])
        primary.run("psql", "-Xq", "-v", "ON_ERROR_STOP=1", "-f", schema, "whole")

        with primary.connect("own") as own, primary.connect("whole") as whole:
            own.execute(f"CREATE TABLE samples ({COLUMNS})")
            own.execute("SELECT mdrift.save('m', %s)", [one(live, "SELECT mdrift.get_model('m')")])
            own.execute("SELECT mdrift.set_source('m', 'samples'), mdrift.watch('m')")
            for subscriber in (own, whole):
                name = subscriber.info.dbname
                subscriber.execute(f"""
                    CREATE SUBSCRIPTION {name} CONNECTION '{primary.conninfo("live")}'
                    PUBLICATION {name} WITH (create_slot = false)""")
            for subscriber in (own, whole):
                eventually(
                    subscriber, "SELECT bool_and(srsubstate = 'r') FROM pg_subscription_rel", True
                )
            live.execute("""UPDATE samples SET features[1] = 9 WHERE id < 9;
                            DELETE FROM samples WHERE id = 9""")
            add(live, 611, 620)
            for subscriber in (own, whole):
                eventually(subscriber, "SELECT count(*) FROM samples_scores", 619)
                assert wrong_scores(subscriber) == 0
            assert whole.execute(SCORES).fetchall() == live.execute(SCORES).fetchall()
            live.execute("TRUNCATE samples")
            eventually(own, "SELECT count(*) FROM samples_scores", 0)


def test_a_shard_scores_what_arrives_through_a_foreign_partition(db, server):
    server.create_database("shard")
    with server.connect("shard") as shard:
        train(shard, watch=True)
        columns = COLUMNS.replace(" PRIMARY KEY", "")
        db.execute(f"""
            CREATE EXTENSION postgres_fdw;
            CREATE SERVER shard FOREIGN DATA WRAPPER postgres_fdw
                OPTIONS (host '{server.folder}', dbname 'shard');
            CREATE USER MAPPING FOR postgres SERVER shard OPTIONS (user 'postgres');
            CREATE TABLE samples ({columns}) PARTITION BY HASH (id);
            CREATE FOREIGN TABLE remote PARTITION OF samples
                FOR VALUES WITH (MODULUS 1, REMAINDER 0)
                SERVER shard OPTIONS (table_name 'samples')""")
        db.execute("SELECT mdrift.save('m', %s)", [one(shard, "SELECT mdrift.get_model('m')")])
        db.execute("SELECT mdrift.set_source('m', 'samples')")
        add(db, 601, 650)
        assert wrong_scores(shard) == 0
        pick = "SELECT id FROM mdrift.pick('m', 9, '2020-02-01')"
        assert column(db, pick) == column(shard, pick)
        assert one(db, "SELECT mdrift.retrain('m')") == 2
    server.drop_database("shard")
