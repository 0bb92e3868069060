"""The reader's own conversion of numerics, against PostgreSQL's."""


def test_numerics_of_every_length_and_scale_give_the_model_of_their_doubles(db):
    db.execute("SELECT setseed(0.5)")
    (same,) = db.execute("""
        WITH t AS MATERIALIZED (
            SELECT i % 2 AS label, array_agg(
                (trunc((random() - 0.5)::numeric * 10::numeric ^ (1 + i % 30)) || 'e' || e)::numeric
                ORDER BY e) AS f
            FROM generate_series(1, 90) i, generate_series(-70, 10) e GROUP BY i)
        SELECT mdrift.fit(f, label, NULL, o)::bytea = mdrift.fit(f::float8[], label, NULL, o)::bytea
        FROM t, CAST('{"method": "trees", "trees": 1}' AS jsonb) o""").fetchone()
    assert same
