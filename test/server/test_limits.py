"""Each limit of docs/operations.md, tried just past it in a backend whose memory is capped."""

import os

import psycopg
import pytest

from loop_support import one, train

MEMORY_CAP = 4 * 2**30
TREES = """'{"method": "trees", "trees": 1}'"""


def rows(count):
    return f"FROM (SELECT generate_series(1, {count})) rows (i)"


def fit_with(options):
    return f"SELECT mdrift.fit(ARRAY[i], i % 2, NULL, '{{{options}}}') {rows(9)}"


QUICK = {
    "10000000 features": "SELECT mdrift.profile(repeat('1', 10000001)::varbit)",
    "32 deep": """SELECT mdrift.profile((repeat('{"a":', 33) || 1 || repeat('}', 33))::jsonb)""",
    "1024 bytes": "SELECT mdrift.profile(jsonb_build_object(repeat('a', 1025), ARRAY[1]))",
    "10000 families": f"SELECT mdrift.fit(ARRAY[i], 'f' || i) {rows(10001)}",
    "1 to 8 integers": fit_with('"hidden": [1, 1, 1, 1, 1, 1, 1, 1, 1]'),
    "1 to 8192": fit_with('"hidden": [8193]'),
    "1 to 64": fit_with('"threads": 65'),
    "max_features.* to 1000000": fit_with('"max_features": 1000001'),
    "reference_rows.* to 1000000": fit_with('"reference_rows": 1000001'),
    "32 fields": f"""SELECT mdrift.fit(jsonb_build_object('a', i), i % 2, NULL, jsonb_build_object(
                                'branches', ARRAY(SELECT 'f' || i {rows(33)}))) {rows(9)}""",
    "47 bytes": "SELECT mdrift.save(repeat('a', 48), mdrift.get_model('m'))",
    "55 bytes": "SELECT mdrift.watch('m', repeat('a', 56))",
    "10000 periods": """SELECT mdrift.backtest('samples', date '2020-01-01' - 10001, 1,
                                               period => '1 day')""",
    "100000 features": f"""
        SELECT mdrift.explain((SELECT mdrift.fit(ARRAY['t' || i % 2], i % 2, NULL, {TREES})
                               {rows(99)}),
                              ARRAY(SELECT 'u' || i {rows(100001)}))""",
    "100000 classes": f"SELECT mdrift.evaluate(i::text, i::text) {rows(100001)}",
    "over 50000000": "SELECT mdrift.entropy_series(repeat('a', 50000001)::bytea, 1, 1)",
}
SLOW = {
    "max_training_memory": "SET LOCAL mdrift.max_training_memory = '256MB'; "
    + fit_with(f'"hidden": {[8192] * 8}'),
    "480 MB": """
        SELECT (substr(mdrift.get_model('m')::bytea, 1, 60)
                || convert_to(repeat('a', 480 * 1024 * 1024), 'UTF8'))::mdrift.model IS NULL""",
    "4000000 features": f"SELECT mdrift.profile(ARRAY[i::text]) {rows(4000001)}",
    "25000000 distinct": f"SELECT mdrift.profile(array_fill(i + 1, '{{50001}}')) {rows(500)}",
    "1000000 pairs": f"SELECT mdrift.evaluate((i / 1000)::text, (i % 1000)::text) {rows(1000001)}",
    "200000000": f"SELECT mdrift.evaluate(i % 2 = 0, 0.5::float8) {rows(400000002)}",
    "8000000": f"SELECT mdrift.ngrams(ARRAY(SELECT i::bigint {rows(8000001)}), 1)",
    "128 MB": f"SELECT mdrift.ngrams(ARRAY(SELECT i || repeat('a', 1048576) {rows(128)}), 1)",
}
CASES = QUICK | (SLOW if os.environ.get("MDRIFT_ALL_LIMITS") else {})


@pytest.fixture(scope="module")
def capped(module_db, server):
    train(module_db)
    server.run("prlimit", f"--pid={module_db.info.backend_pid}", f"--data={MEMORY_CAP}")
    return module_db


@pytest.mark.parametrize("message", CASES)
def test_just_past_a_limit(capped, message):
    with pytest.raises(psycopg.Error, match=message) as refusal:
        capped.execute(CASES[message])
    assert refusal.value.sqlstate in ("54000", "22023", "42602")
    assert one(capped, "SELECT mdrift.drift('m', '{1,2,3}')") > 0
