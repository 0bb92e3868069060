"""Clients that share a connection through PgBouncer, and psycopg's two modes."""

import os
import shutil
import signal

import psycopg
import pytest
from psycopg import errors
from psycopg.types.json import Jsonb

from loop_support import OPTIONS, add, new_role, one, train, wrong_scores
from processes import status, wait_for

PGBOUNCER = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")


@pytest.fixture
def pooled(db, server):
    """Opens clients that take turns on one server connection, a transaction at a time."""
    if not PGBOUNCER:
        pytest.skip("PgBouncer is not installed")
    settings, pid_file = server.folder / "pgbouncer.ini", server.folder / "pgbouncer.pid"
    settings.write_text(f"""
[databases]
pool = host={server.folder} dbname={db.info.dbname} user=postgres
[pgbouncer]
unix_socket_dir = {server.folder}
listen_port = 6432
auth_type = any
pool_mode = transaction
default_pool_size = 1
pidfile = {pid_file}
logfile = {server.folder}/pgbouncer.log
""")
    settings.chmod(0o644)
    server.run(PGBOUNCER, "--daemon", "--quiet", settings)
    pid = int(wait_for(lambda: pid_file.exists() and pid_file.read_text()))
    try:
        wait_for((server.folder / ".s.PGSQL.6432").exists)
        yield lambda: psycopg.connect(
            server.conninfo("pool"), port=6432, autocommit=True, prepare_threshold=None
        )
    finally:
        os.kill(pid, signal.SIGTERM)
        wait_for(lambda: status(pid)[:1] in ([], ["Z"]))


def test_nothing_of_one_pooled_client_reaches_another(db, pooled):
    owner, other = new_role(db), new_role(db)
    db.execute(f"""
        GRANT CREATE ON SCHEMA public TO {owner};
        CREATE FUNCTION drift() RETURNS real LANGUAGE plpgsql
            AS $$ BEGIN RETURN mdrift.drift('m', '{{1,2,3}}'::real[]); END $$""")

    def run(client, role, query):
        with client.transaction():
            client.execute(f"SET LOCAL ROLE {role}")
            return one(client, query)

    state = """SELECT pg_backend_pid(), current_user, current_setting('search_path'),
                      (SELECT application_name FROM pg_stat_activity WHERE pid = pg_backend_pid()),
                      (SELECT count(*) FROM pg_cursors), pg_my_temp_schema()"""
    with pooled() as first, pooled() as second:
        before = one(second, state)
        with first.transaction():
            first.execute(f"SET LOCAL ROLE {owner}")
            train(first, watch=True)
            first.execute(f"GRANT INSERT ON samples TO {other}")
        for query in [
            "SELECT drift()",
            "SELECT mdrift.get_model('m')",
            "SELECT count(*) FROM mdrift.neighbors('m', '{1,2,3}')",
        ]:
            assert run(first, owner, query) is not None
            with pytest.raises(errors.InsufficientPrivilege):
                run(second, other, query)
        with second.transaction():
            second.execute(f"SET LOCAL ROLE {other}")
            add(second, 601, 610)
        assert one(first, state) == one(second, state) == before

        # The same call site, in the same transaction, after a change of role.
        with pytest.raises(errors.InsufficientPrivilege):
            first.execute(f"SELECT drift(); SET LOCAL ROLE {other}; SELECT drift()")
    assert wrong_scores(db) == 0


@pytest.mark.parametrize(("binary", "mark"), [(False, "%t"), (True, "%b")])
def test_psycopg_in_text_and_binary_mode(db, binary, mark):
    def ask(query, *parameters):
        return db.execute(query.replace("?", mark), parameters, binary=binary).fetchone()

    train(db)
    expected = one(db, "SELECT * FROM mdrift.score('m', '{4,4,0.5}')")
    (model,) = ask("SELECT mdrift.get_model(?)", "m")
    assert isinstance(model, bytes if binary else str)
    assert ask("SELECT mdrift.save(?, ?::mdrift.model)", "copy", model) == (1,)
    for features in ([4.0, 4.0, 0.5], Jsonb([4, 4, 0.5]), "{4,4,0.5}"):
        assert ask("SELECT * FROM mdrift.score(?, ?)", "copy", features) == pytest.approx(expected)
    assert ask("SELECT * FROM mdrift.score(?::mdrift.model, ?)", model, [4.0, 4.0, 0.5]) == (
        pytest.approx(expected)
    )
    assert ask("SELECT mdrift.train(?, ?, options => ?::jsonb)", "n", "samples", OPTIONS) == (1,)
    assert ask("SELECT mdrift.describe(?) -> 'method'", "n") == ("trees",)
    add(db, 601, 610)
    assert ask("SELECT id FROM mdrift.pick(NULL::bigint, ?, ?)", "m", 1)[0] > 600
    (profile,) = ask("SELECT mdrift.profile(features) FROM samples")
    assert ask("SELECT mdrift.describe(?::mdrift.profile) -> 'rows'", profile) == (610,)
