"""pick, conflicting_labels and backtest."""

import pytest

from loop_support import COLUMNS, OPTIONS, add, column, notices, one, train

BACKTEST = f"""mdrift.backtest('samples', '2020-02-01', %s, options => '{OPTIONS}', details => true,
                               label_delay => %s)"""


@pytest.fixture(scope="module")
def shared(module_db):
    train(module_db)
    module_db.execute("""
        INSERT INTO samples SELECT i, '2020-02-01', ARRAY[2 + 3 * sin(i), 3 * cos(i * 1.7), i % 5]
        FROM generate_series(1001, 1300) i""")
    return module_db


@pytest.fixture
def picking(shared):
    with shared.transaction(force_rollback=True):
        yield shared


@pytest.mark.parametrize(
    ("strategy", "worth"),
    [
        ("pseudo_loss", "pseudo_loss"),
        ("drift", "drift"),
        ("credibility", "1 - credibility"),
        ("uncertainty", "-ln(greatest(p_malicious, 1 - p_malicious))"),
    ],
)
def test_a_strategy_picks_the_top_of_its_score(picking, strategy, worth):
    picks = column(picking, "SELECT score FROM mdrift.pick('m', 20, strategy => %s)", strategy)
    best = column(
        picking,
        f"""SELECT {worth} FROM samples, mdrift.score('m', features)
            WHERE malicious IS NULL ORDER BY 1 DESC LIMIT 20""",
    )
    assert picks == pytest.approx(best, abs=1e-5)


def test_by_default_a_vector_counts_for_all_its_rows(picking):
    (last, loss) = one(
        picking,
        """SELECT id, mdrift.pseudo_loss('m', features) FROM samples
           WHERE malicious IS NULL ORDER BY 2 LIMIT 1""",
    )
    picking.execute(f"""
        INSERT INTO samples SELECT i, seen_at, features FROM samples, generate_series(2001, 2999) i
        WHERE id = {last}""")
    first = "SELECT cardinality(twin_ids), score, reason FROM mdrift.pick('m', 1, strategy => %s)"
    assert one(picking, first, "auto") == (999, pytest.approx(1000 * loss, rel=1e-5), "impact")
    assert one(picking, first, "pseudo_loss")[0] == 0


def test_one_label_for_each_vector_that_has_none(picking):
    picking.execute("""
        INSERT INTO samples SELECT i, '2020-03-01', '{2,2,2}' FROM generate_series(2001, 2050) i;
        INSERT INTO samples SELECT 3000 + id, '2020-03-01', features FROM samples WHERE id <= 10;
        INSERT INTO samples VALUES (4001, '2020-03-31', '{1,1,1}'), (4002, '2020-04-01', '{3,3,3}'),
                                   (4003, '2020-03-01', '{1}'), (4004, '2020-03-01', NULL)""")
    march = "mdrift.pick(NULL::bigint, 'm', 99, '2020-03-01', '2020-04-01', exclude => %s)"
    query = f"SELECT ARRAY(SELECT unnest(id || twin_ids) ORDER BY 1) FROM {march} ORDER BY 1"
    messages = notices(picking)
    assert column(picking, query, None) == [list(range(2001, 2051)), [4001]]
    assert messages == ["1 row cannot be scored and was passed over"]
    assert column(picking, query, ["2007"]) == [[4001]]
    assert column(
        picking, "SELECT id FROM mdrift.pick('m', 9, '2020-03-02', exclude => ARRAY[4001])"
    ) == ["4002"]

    picking.execute("UPDATE samples SET malicious = id = 2001 WHERE id IN (2001, 2002, 2003)")
    assert one(
        picking, "SELECT malicious_rows, benign_rows, ids FROM mdrift.conflicting_labels('m')"
    ) == (1, 2, ["2001", "2002", "2003"])


def test_ties_follow_neither_ids_nor_storage(picking):
    # Beyond the training range trees cannot tell rows apart. Each vector has two rows.
    rows = """INSERT INTO samples SELECT i, '2020-03-01', ARRAY[100 + i / 2, 0, 0]
              FROM generate_series(2000, 2399) i ORDER BY {}"""
    pick = "FROM mdrift.pick('m', 100, '2020-03-01', strategy => 'uncertainty')"
    picking.execute(rows.format("i"))
    assert one(picking, f"SELECT count(DISTINCT score) {pick}") == 1
    ids = column(picking, f"SELECT id::int {pick}")
    assert 30 < sum(i < 2200 for i in ids) < 70
    assert 30 < sum(i % 2 for i in ids) < 70
    picking.execute("DELETE FROM samples WHERE id >= 2000;" + rows.format("i DESC"))
    assert column(picking, f"SELECT id::int {pick}") == ids


def test_an_audit_samples_rows_and_the_random_strategy_vectors(picking):
    picking.execute("""INSERT INTO samples SELECT i, '2020-02-01', features
                       FROM samples, generate_series(2001, 2300) i WHERE id = 1""")
    picks = picking.execute(
        "SELECT rank, id::int, reason FROM mdrift.pick('m', 150, '2020-02-01', NULL, 'random', 100)"
    ).fetchall()
    ranks, ids, reasons = zip(*picks, strict=True)
    assert ranks == tuple(range(1, 151))
    assert reasons == ("audit",) * 100 + ("random",) * 50
    assert len(set(ids)) == 150
    assert 30 < sum(i > 2000 for i in ids[:100]) < 70
    assert max(ids[100:]) < 2000


@pytest.fixture
def history(db):
    """From February on, a family that looks benign in all but its third feature."""
    db.execute(f"CREATE TABLE samples ({COLUMNS})")
    for month in range(4):
        add(db, 1000 * month + 1, 1000 * month + 300, f"2020-0{month + 1}-10", labelled=True)
    db.execute("""UPDATE samples SET features[3] = features[3] + 9, malicious = true, family = 'new'
                  WHERE id > 1000 AND id % 3 = 1""")
    return db


def test_backtest_does_what_the_loop_would_have_done(history):
    db = history
    messages = notices(db)
    with db.transaction():
        db.execute("SET TRANSACTION READ ONLY")
        query = f"SELECT period_start, tp, fp, fn, tn, picked, model::bytea FROM {BACKTEST}"
        months = db.execute(query, [30, "0"]).fetchall()
    assert len(messages) == len(months) == 3

    db.execute(f"""
        CREATE TABLE truth AS TABLE samples;
        UPDATE samples SET malicious = NULL, family = NULL WHERE seen_at >= '2020-02-01';
        SELECT mdrift.train('m', 'samples', options => '{OPTIONS}')""")
    for start, *counts, picked, model in months:
        assert one(db, "SELECT mdrift.get_model('m')::bytea") == model
        assert tuple(counts) == one(
            db,
            """SELECT sum((p AND malicious)::int), sum((p AND NOT malicious)::int),
                      sum((NOT p AND malicious)::int), sum((NOT p AND NOT malicious)::int)
               FROM truth, mdrift.predict('m', features) x (p)
               WHERE date_trunc('month', seen_at) = %s""",
            start,
        )
        pick = "SELECT id FROM mdrift.pick('m', 30, %s, %s + interval '1 month')"
        assert column(db, pick, start, start) == picked
        db.execute(
            """UPDATE samples s SET malicious = t.malicious, family = t.family FROM truth t
               WHERE t.id = s.id AND s.id::text = ANY (%s)""",
            [picked],
        )
        db.execute("SELECT mdrift.retrain('m')")


def test_labels_that_were_not_asked_for_change_nothing(history):
    query = f"SELECT picked, model::bytea FROM {BACKTEST}"
    before = history.execute(query, [30, "0"]).fetchall()
    history.execute(
        """UPDATE samples SET malicious = nullif(NOT malicious, id %% 2 = 0), family = 'corrupt'
           WHERE seen_at >= '2020-02-01' AND id::text <> ALL (%s)""",
        [[row for picked, _ in before for row in picked]],
    )
    assert history.execute(query, [30, "0"]).fetchall() == before


def test_budget_and_delay(history):
    def replay(budget, delay):
        rows = history.execute(f"SELECT labels, version, f1 FROM {BACKTEST}", [budget, delay])
        return list(zip(*rows.fetchall(), strict=True))

    frozen, prompt, late = replay(0, "0"), replay(150, "0"), replay(150, "1 day")
    assert frozen[:2] == [(0, 0, 0), (1, 1, 1)]
    assert prompt[:2] == [(150, 150, 150), (1, 2, 3)]
    assert late[1] == (1, 1, 2)
    assert prompt[2][2] > frozen[2][2] + 0.1


def test_backtest_of_families(history):
    history.execute("UPDATE samples SET family = 'normal' WHERE NOT malicious")
    query = """SELECT tp, accuracy FROM mdrift.backtest('samples', '2020-02-01', 0,
                                                        malicious => NULL,
                   until => '2020-03-01', options => %s::jsonb || %s::jsonb)"""
    known_share = pytest.approx(2 / 3, abs=0.15)
    assert one(history, query, OPTIONS, "{}") == (None, known_share)
    tp, accuracy = one(history, query, OPTIONS, '{"benign": "normal"}')
    assert (tp, accuracy) == (pytest.approx(100, abs=20), known_share)
