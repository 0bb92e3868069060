"""Generated samples and small helpers for the tests of named models."""

import itertools

from psycopg import sql

OPTIONS = '{"method": "trees", "trees": 10, "tree_columns": 1}'

COLUMNS = """id bigint PRIMARY KEY, seen_at date NOT NULL DEFAULT '2020-02-01', features real[],
             malicious boolean, family text"""

_role_numbers = itertools.count(1)


def generated(first, last, seen_at, labelled):
    """Every third row is malware, of two families. The classes lie well apart."""
    labels = "i % 3 = 0, CASE i % 6 WHEN 0 THEN 'a' WHEN 3 THEN 'b' END"
    return f"""
        SELECT i::bigint AS id, date '{seen_at}' AS seen_at,
               ARRAY[sin(i) + 4 * (i % 3 = 0)::int, cos(i * 1.3) + 4 * (i % 6 = 0)::int,
                     sin(i * 2.7)]::real[] AS features,
               {labels if labelled else "NULL::boolean, NULL::text"}
        FROM generate_series({first}, {last}) i"""


def add(db, first, last, seen_at="2020-02-01", labelled=False, table="samples"):
    db.execute(f"INSERT INTO {table} {generated(first, last, seen_at, labelled)}")


def train(db, watch=False, options=OPTIONS):
    """A table `samples` with 600 labelled rows in January, and a model `m` of it."""
    db.execute(f"CREATE TABLE IF NOT EXISTS samples ({COLUMNS})")
    add(db, 1, 600, "2020-01-01", labelled=True)
    db.execute(f"SELECT mdrift.train('m', 'samples', options => '{options}')")
    if watch:
        db.execute("SELECT mdrift.watch('m')")


def add_version(db, threshold, deploy=True):
    """A version that is told from the others by its threshold."""
    return one(
        db,
        "SELECT mdrift.save('m', mdrift.configure('m', jsonb_build_object('threshold', %s)), %s)",
        threshold,
        deploy,
    )


def one(db, query, *parameters):
    (row,) = db.execute(query, parameters or None).fetchall()
    return row[0] if len(row) == 1 else row


def column(db, query, *parameters):
    return [value for (value,) in db.execute(query, parameters or None)]


def notices(db):
    """A list that collects the connection's notices and warnings from now on."""
    messages = []
    db.add_notice_handler(lambda notice: messages.append(notice.message_primary))
    return messages


def new_role(db):
    name = f"loop_role_{next(_role_numbers)}"
    db.execute(sql.SQL("CREATE ROLE {} LOGIN").format(sql.Identifier(name)))
    return name


def wrong_scores(db, table="samples", scores="samples_scores"):
    """Rows that lack a score, scores that lack a row, and scores unlike mdrift.score's."""
    return one(
        db,
        f"""SELECT count(*) FROM {table} s FULL JOIN {scores} c USING (id)
            LEFT JOIN LATERAL mdrift.score(mdrift.get_model('m', c.model_version), s.features) x
                ON true
            WHERE s.id IS NULL OR c.id IS NULL OR ROW(x.*) IS DISTINCT FROM
                (c.predicted_malicious, c.p_malicious, c.predicted_family, c.p_family,
                 c.nearest_family, c.drift, c.drift_p, c.is_drift, c.pseudo_loss, c.credibility,
                 c.confidence)""",
    )
