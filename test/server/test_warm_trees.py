"""A warm start extends the verdict's trees while labels are only added, else grows them anew."""

import pytest

from loop_support import one

BASE = 20
EXTENDED = BASE + 8


@pytest.fixture
def started(db):
    """Rows 1-1000 are malware where x > 0. Rows from 2001 are malware of a new kind, with x < 0."""
    db.execute(f"""
        CREATE TABLE t AS
        SELECT i AS id, jsonb_build_object('x', sin(i), 'y', cos(3 * i)) AS f, sin(i) > 0 AS bad
        FROM generate_series(1, 1000) i
        UNION ALL
        SELECT i, jsonb_build_object('x', -1, 'a', 1, 'y', cos(i)), true
        FROM generate_series(2001, 2400) i;
        CREATE TABLE models AS
        SELECT mdrift.fit(f, bad, NULL, '{{"method": "trees", "trees": {BASE}, "tree_columns": 1}}')
            AS m FROM t WHERE id <= 1000""")
    return db


def refit(db, rows, label="bad"):
    """Returns the number of trees, and the share of all rows whose verdict is right."""
    db.execute(f"""
        UPDATE models
        SET m = (SELECT mdrift.refit(m, f, {label}, NULL) FROM t, models WHERE {rows})""")
    return one(
        db,
        """SELECT (mdrift.describe((TABLE models)) #> '{sizes,trees}')::int,
                  avg(((mdrift.predict((TABLE models), f)).predicted_malicious = bad)::int)::float8
           FROM t""",
    )


def test_added_labels_extend_the_forest_once_and_are_learned(started):
    # The new name moves the old columns, so the base is right only if its columns followed.
    for last in (2050, 2100, 2150):
        trees, right = refit(started, f"id <= {last}")
        assert trees == EXTENDED
        assert right > 0.99


def test_many_added_labels_grow_a_new_base(started):
    assert refit(started, "true")[0] == BASE


def test_removed_labels_are_forgotten(started):
    refit(started, "true")
    trees, right = refit(started, "id <= 1000")
    assert trees == BASE
    assert right == pytest.approx(1000 / 1400, abs=0.01)


def test_a_corrected_label_grows_a_new_base(started):
    assert refit(started, "id <= 1000", "bad <> (id = 7)")[0] == BASE
