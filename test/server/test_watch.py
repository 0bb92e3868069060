"""Scores that follow a table, and their monthly view."""

import datetime
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from psycopg import errors
from scipy.stats import binomtest

from loop_support import (
    COLUMNS,
    OPTIONS,
    add,
    add_version,
    column,
    generated,
    new_role,
    notices,
    one,
    train,
    wrong_scores,
)

PARTITIONED = f"""
    CREATE TABLE samples ({COLUMNS.replace(" PRIMARY KEY", "")}, PRIMARY KEY (id, seen_at))
        PARTITION BY RANGE (seen_at);
    CREATE TABLE january PARTITION OF samples FOR VALUES FROM ('2020-01-01') TO ('2020-02-01');
    CREATE TABLE february (family text, malicious boolean, features real[],
                           seen_at date NOT NULL, id bigint NOT NULL);
    ALTER TABLE samples ATTACH PARTITION february FOR VALUES FROM ('2020-02-01') TO ('2020-03-01')
"""
FEBRUARY = "FROM samples_scores_monthly WHERE month = '2020-02-01'"


@pytest.mark.parametrize("layout", ["SELECT", PARTITIONED], ids=["plain", "partitioned"])
def test_scores_follow_every_change(db, layout):
    db.execute(layout)
    train(db, watch=True)
    add_version(db, 0.4)
    with db.cursor().copy("COPY samples (id, seen_at, features) FROM STDIN") as copy:
        for number in range(601, 700):
            copy.write_row((number, "2020-02-01", [number % 7, 1, 0]))
    assert wrong_scores(db) == 0
    for statement in [
        "UPDATE samples SET features[1] = 9 WHERE id % 5 = 0",
        "UPDATE samples SET id = id + 1000 WHERE id % 7 = 0",
        "UPDATE samples SET seen_at = '2020-02-02' WHERE id = 1",
        "DELETE FROM samples WHERE id % 11 = 0",
        """WITH d AS (DELETE FROM samples WHERE id = 2 RETURNING id)
           INSERT INTO samples SELECT id, '2020-02-01', '{5,5,5}' FROM d""",
        """MERGE INTO samples s USING (VALUES (3), (4), (5000)) v (id) ON s.id = v.id
           WHEN MATCHED AND s.id = 3 THEN DELETE WHEN MATCHED THEN UPDATE SET features = '{7,7,7}'
           WHEN NOT MATCHED THEN INSERT (id, features) VALUES (v.id, '{8,8,8}')""",
    ]:
        db.execute(statement)
        assert wrong_scores(db) == 0, statement

    # New features keep the first verdict, a reused id does not, and a label changes nothing.
    db.execute("UPDATE samples SET family = 'c' WHERE id = 6")
    versions = "SELECT model_version, first_version FROM samples_scores WHERE id = %s"
    assert [one(db, versions, i) for i in (5, 2, 6)] == [(2, 1), (2, 2), (1, 1)]
    db.execute("TRUNCATE samples")
    assert one(db, "SELECT count(*) FROM samples_scores") == 0


def test_partitions_written_directly(db):
    db.execute(PARTITIONED)
    train(db, watch=True)
    db.execute("CREATE TABLE later PARTITION OF samples DEFAULT")
    add(db, 601, 650, table="february (id, seen_at, features, malicious, family)")
    add(db, 651, 700, "2020-03-01", table="later")
    assert wrong_scores(db) == 0
    db.execute("TRUNCATE later, february")
    assert wrong_scores(db) == 0
    db.execute("ALTER TABLE samples DETACH PARTITION january; TRUNCATE january")
    assert one(db, "SELECT count(*) FROM samples_scores_monthly") == 0
    db.execute("SELECT mdrift.rescore('m'), mdrift.drop_model('m')")
    assert one(db, "SELECT count(*) FROM samples_scores") == 0
    assert one(db, "SELECT count(*) FROM pg_trigger WHERE tgname LIKE 'mdrift%'") == 0


def test_a_row_that_cannot_be_scored_is_inserted_with_the_reason(db):
    train(db, watch=True)
    db.execute("""INSERT INTO samples (id, features) VALUES
                  (601, '{1,2}'), (602, '{1,NaN,3}'), (603, NULL), (604, '{{1},{2},{3}}'),
                  (605, '{1,2,3}')""")
    reasons = column(db, "SELECT error FROM samples_scores WHERE id > 600 ORDER BY id")
    for reason, word in zip(reasons[:4], ["expected 3", "NaN", "NULL", "dimension"], strict=True):
        assert word in reason
    assert one(db, f"SELECT rows, unscored_rows {FEBRUARY}") == (5, 4)
    db.execute("UPDATE samples SET features = '{1,2,3}' WHERE id > 600")
    assert wrong_scores(db) == 0
    assert one(db, "SELECT count(first_version), count(error) FROM samples_scores") == (605, 0)


def test_features_that_a_users_trigger_fills_in(db):
    train(db, watch=True)
    db.execute("""
        CREATE FUNCTION fill() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN UPDATE samples SET features = '{1,2,3}' WHERE id = NEW.id; RETURN NULL; END $$;
        CREATE TRIGGER fill AFTER INSERT ON samples FOR EACH ROW EXECUTE FUNCTION fill()""")
    db.execute("INSERT INTO samples (id) VALUES (601)")
    assert wrong_scores(db) == 0


def test_rescore_keeps_first_verdicts(db):
    train(db, watch=True)
    add(db, 601, 700)
    firsts = """SELECT first_scored_at, first_version, first_malicious, first_family
                FROM samples_scores ORDER BY id"""
    before = db.execute(firsts).fetchall()
    add_version(db, 0.999999)
    assert one(db, "SELECT mdrift.rescore('m', since => '2020-02-01')") == 100
    assert column(db, "SELECT model_versions FROM samples_scores_monthly") == ["1", "2"]
    assert [one(db, "SELECT mdrift.rescore('m')") for _ in range(2)] == [600, 0]
    assert db.execute(firsts).fetchall() == before
    assert one(db, "SELECT count(*) FROM samples_scores WHERE predicted_malicious") == 0

    db.execute("SELECT mdrift.unwatch('m'); UPDATE samples SET features[1] = 9 WHERE id = 1")
    add(db, 701, 710)
    assert wrong_scores(db) == 11
    db.execute("SELECT mdrift.watch('m')")
    assert wrong_scores(db) == 0


def test_rescore_does_not_undo_a_concurrent_change(db, server):
    train(db, watch=True)
    add_version(db, 0.4)
    with (
        server.connect(db.info.dbname) as writer,
        server.connect(db.info.dbname) as rescorer,
        ThreadPoolExecutor() as pool,
    ):
        with writer.transaction():
            writer.execute("UPDATE samples SET features = '{9,9,9}' WHERE id = 1")
            writer.execute("DELETE FROM samples WHERE id = 2")
            waiting = pool.submit(one, rescorer, "SELECT mdrift.rescore('m')")
            while not one(db, "SELECT pg_blocking_pids(%s)", rescorer.info.backend_pid):
                time.sleep(0.01)
        waiting.result()
    assert wrong_scores(db) == 0


def test_watch_refuses_an_old_snapshot(db):
    train(db)
    db.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
    with pytest.raises(errors.InvalidTransactionState):
        db.execute("SELECT mdrift.watch('m')")


def test_accuracy_comes_from_audits_or_whole_months_and_from_first_verdicts(db):
    train(db, watch=True)
    add(db, 601, 900)
    judged = f"SELECT judged_on, judged_rows {FEBRUARY}"
    label = "UPDATE samples SET malicious = id % 3 = 0 AND id % 5 > 0 OR id % 31 = 0 WHERE "

    db.execute(label + "id::text IN (SELECT id FROM mdrift.pick('m', 30))")
    assert one(db, judged) == (None, None)
    assert one(db, "SELECT count(f1) FROM samples_scores_monthly") == 0

    audit = column(db, "SELECT id::int FROM mdrift.pick('m', 50, '2020-02-01', audit => 50)")
    db.execute(label + f"id IN {tuple(audit[1:])}")
    assert one(db, judged) == (None, None)
    db.execute(label + f"id = {audit[0]}")
    sample = one(db, "SELECT count(*) FROM samples_scores WHERE audit")
    assert sample > 50  # the draw also met rows that had been picked
    assert one(db, judged) == ("audit", sample)

    db.execute(label + "id > 600")
    pairs = db.execute("""SELECT predicted_malicious, malicious
                          FROM samples, mdrift.predict('m', features) WHERE id > 600""").fetchall()
    add_version(db, 0.999999)
    db.execute("SELECT mdrift.rescore('m')")
    tp, fp, fn, tn = (pairs.count((p, t)) for p, t in [(1, 1), (1, 0), (0, 1), (0, 0)])
    assert one(db, judged) == ("all rows", 300)
    assert one(db, f"SELECT f1 {FEBRUARY}") == pytest.approx(2 * tp / (2 * tp + fp + fn))
    for rate, hits, trials in [("fnr", fn, tp + fn), ("fpr", fp, fp + tn)]:
        interval = binomtest(hits, trials).proportion_ci(method="wilson")
        assert one(db, f"SELECT {rate}, {rate}_low, {rate}_high {FEBRUARY}") == pytest.approx(
            (hits / trials, *interval)
        )


def test_drift_shares_and_time_zone(db):
    db.execute(f"CREATE TABLE samples ({COLUMNS.replace('date', 'timestamptz')})")
    train(db)
    db.execute("SELECT mdrift.watch('m', timezone => 'Asia/Tokyo')")
    db.execute("""INSERT INTO samples SELECT 600 + i, '2020-01-31 20:00+00', ARRAY[i % 2, i % 2, 0]
                  FROM generate_series(1, 3) i;
                  UPDATE samples_scores SET is_drift = id % 2 = 1""")
    assert one(
        db, f"SELECT month, drift_share, distinct_drift_share, expected_drift_share {FEBRUARY}"
    ) == (datetime.date(2020, 2, 1), pytest.approx(2 / 3), 0.5, 0.05)


@pytest.mark.parametrize(
    ("id_type", "id_value"),
    [("uuid", "md5(id::text)::uuid"), ("bytea", "int8send(id)"), ("char(32)", "md5(id::text)")],
)
def test_odd_names_and_types_under_a_path_that_shadows_the_catalog(db, id_type, id_value):
    db.execute(f"""
        CREATE SCHEMA "My 'Data"; CREATE SCHEMA shadow;
        CREATE TABLE "My 'Data"."A ""b%s" AS
            SELECT {id_value}::{id_type} AS "The Id", seen_at::timestamp AS "when",
                   features[1] AS s,
                   features[2] AS "f %I", label::int AS "Bad?"
            FROM ({generated(1, 300, "2020-01-01", True)}) g (id, seen_at, features, label);
        ALTER TABLE "My 'Data"."A ""b%s" ADD PRIMARY KEY ("The Id");
        CREATE FUNCTION shadow.fail(anyelement, anyelement) RETURNS boolean LANGUAGE plpgsql
            AS 'BEGIN RAISE EXCEPTION ''shadowed''; END';
        CREATE FUNCTION shadow.format(text, text) RETURNS text LANGUAGE sql
            AS 'SELECT shadow.fail(1, 1)::text';
        CREATE FUNCTION shadow.le(timestamptz, timestamptz) RETURNS boolean LANGUAGE sql
            AS 'SELECT shadow.fail(1, 1)';
        CREATE OPERATOR shadow.<= (FUNCTION = shadow.le, LEFTARG = timestamptz,
                                   RIGHTARG = timestamptz);
        SET search_path = shadow, pg_catalog;
        SELECT mdrift.train($$it's "%s"$$, $$"My 'Data"."A ""b%s"$$, columns => '{{s,"f %I"}}',
                            malicious => 'Bad?', seen_at => 'when', options => '{OPTIONS}');
        SELECT mdrift.watch($$it's "%s"$$), mdrift.retrain($$it's "%s"$$);
        UPDATE "My 'Data"."A ""b%s" SET s = s + 0.01, "Bad?" = NULL WHERE "f %I" > 4""")
    scores = '''"My 'Data"."A ""b%s_scores"'''
    picks = f"""mdrift.pick(NULL::{id_type}, $$it's "%s"$$, 5, '2020-01-01', audit => 2)"""
    assert (
        one(
            db,
            f"""SELECT count(*) FROM {picks} p JOIN {scores} c USING (id)
            WHERE c.model_version = 2 AND c.p_malicious = p.p_malicious""",
        )
        == 5
    )


def test_renames_and_drops(db):
    train(db, watch=True)
    messages = notices(db)
    add(db, 601, 610)
    db.execute("ALTER TABLE samples RENAME TO apps; ALTER TABLE samples_scores RENAME TO verdicts")
    add(db, 611, 620, table="apps")
    assert wrong_scores(db, "apps", "verdicts") == 0
    assert one(db, "SELECT count(*) FROM mdrift.pick('m', 99)") == 20

    db.execute("ALTER TABLE apps RENAME features TO vector")
    add(db, 621, 630, table="apps")
    assert "renamed" in messages.pop()
    assert one(db, f"SELECT unscored_rows {FEBRUARY}") == 10
    with pytest.raises(errors.UndefinedColumn):
        db.execute("SELECT mdrift.retrain('m')")
    db.execute("""SELECT mdrift.unwatch('m'), mdrift.set_source('m', 'apps', features => 'vector'),
                         mdrift.watch('m')""")
    assert one(db, f"SELECT unscored_rows {FEBRUARY}") == 0

    db.execute("DROP TABLE verdicts CASCADE")
    add(db, 631, 640, table="apps")
    assert "dropped" in messages.pop()
    db.execute("DROP TABLE apps")
    assert one(db, "SELECT source, scores_table, watched FROM mdrift.models") == (None, None, False)
    with pytest.raises(errors.UndefinedTable):
        db.execute("SELECT mdrift.retrain('m')")


def test_writers_and_readers_need_no_right_to_the_model(db):
    owner, writer, reader = (new_role(db) for _ in range(3))
    db.execute(f"CREATE TABLE samples ({COLUMNS}); ALTER TABLE samples OWNER TO {owner}")
    train(db, watch=True)
    db.execute(f"""
        GRANT INSERT ON samples TO {writer};
        GRANT SELECT ON samples_scores_monthly TO {reader};
        CREATE FUNCTION who() RETURNS trigger LANGUAGE plpgsql
            AS $$ BEGIN RAISE NOTICE '%', current_user; RETURN NULL; END $$;
        CREATE TRIGGER who AFTER INSERT ON samples_scores EXECUTE FUNCTION who()""")
    messages = notices(db)
    db.execute(f"SET ROLE {writer}")
    add(db, 601, 610)
    assert (messages, one(db, "SELECT current_user")) == ([owner], writer)
    db.execute(f"SET ROLE {reader}")
    assert one(db, f"SELECT rows, unscored_rows {FEBRUARY}") == (10, 0)
    for role in (owner, writer, reader):
        db.execute(f"SET ROLE {role}")
        with pytest.raises(errors.InsufficientPrivilege):
            db.execute("SELECT mdrift.get_model('m')")


def test_a_copy_of_the_trigger_on_another_table_writes_nothing(db):
    train(db, watch=True)
    db.execute("""CREATE TABLE other (LIKE samples);
                  CREATE TRIGGER copied AFTER INSERT ON other FOR EACH ROW
                      EXECUTE FUNCTION mdrift.loop_follow('m')""")
    messages = notices(db)
    add(db, 601, 610, table="other")
    assert len(messages) == 1
    assert wrong_scores(db) == 0
