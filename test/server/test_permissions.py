"""What one role's models and tables can and cannot make another role do."""

import pytest
from psycopg import errors

from loop_support import COLUMNS, add, column, new_role, notices, one, train, wrong_scores

WHO = """CREATE FUNCTION public.who() RETURNS trigger LANGUAGE plpgsql
         AS $$ BEGIN RAISE NOTICE '%', current_user; RETURN NULL; END $$"""
STORE = [f'mdrift_store."m${part}"' for part in ("settings", "versions", "deployments")]


@pytest.fixture
def owner(db):
    """A role that owns the watched table `samples` and its model `m`."""
    role = new_role(db)
    db.execute(f"GRANT CREATE ON SCHEMA public TO PUBLIC; SET ROLE {role}")
    train(db, watch=True)
    return role


def test_an_owners_triggers_never_run_with_a_managers_rights(db, owner):
    db.execute(WHO)
    for table in [*STORE, "samples_scores"]:
        db.execute(f"""CREATE TRIGGER who AFTER INSERT OR UPDATE OR DELETE ON {table}
                       EXECUTE FUNCTION who()""")
    db.execute("RESET ROLE")
    messages = notices(db)
    for call in [
        "retrain('m')",
        "rescore('m')",
        "save('m', mdrift.get_model('m'))",
        "deploy('m', 1)",
        "prune('m', 1)",
        "unwatch('m')",
        "set_source('m', 'samples')",
        "watch('m')",
    ]:
        db.execute(f"SELECT mdrift.{call}")
        assert set(messages) == {owner}, call
        messages.clear()
    assert one(db, "SELECT created_by FROM mdrift.model_versions WHERE version = 3") == "postgres"
    db.execute("SELECT mdrift.drop_model('m')")
    assert set(messages) == {owner}


@pytest.mark.parametrize("change", ["scores_table = 'ledger'", "id_column = 'secret'"])
def test_a_models_owner_cannot_redirect_another_roles_watch(db, server, change):
    analyst, keeper = new_role(db), new_role(db)
    db.execute(f"""
        GRANT CREATE ON SCHEMA public TO {keeper}; SET ROLE {keeper};
        CREATE TABLE samples ({COLUMNS}, secret bigint DEFAULT 12345);
        CREATE TABLE ledger AS SELECT 1::bigint AS id; RESET ROLE""")
    train(db)
    for table in STORE:
        db.execute(f"ALTER TABLE {table} OWNER TO {analyst}")
    db.execute(f"""
        SET ROLE {analyst}; SELECT mdrift.grant_model('m', '{keeper}', 'manage');
        SET ROLE {keeper}; SELECT mdrift.watch('m');
        SET ROLE {analyst}; UPDATE {STORE[0]} SET {change}""")
    with server.connect(db.info.dbname, keeper) as writer:
        messages = notices(writer)
        writer.execute("DELETE FROM samples WHERE id = 1")
        add(writer, 601, 601)
        assert len(messages) == 2 and "changed since mdrift.watch" in messages[0]
        assert one(writer, "SELECT count(*) FROM ledger") == 1
        assert one(writer, "SELECT max(id) FROM samples_scores") == 600
        with pytest.raises((errors.ObjectNotInPrerequisiteState, errors.UndefinedColumn)):
            writer.execute("SELECT mdrift.rescore('m')")


def test_rescore_needs_the_right_to_write_the_scores(db, owner):
    db.execute("RESET ROLE")
    manager = new_role(db)
    db.execute(f"""GRANT SELECT, UPDATE ON samples, samples_scores TO {manager};
                   SELECT mdrift.grant_model('m', '{manager}', 'manage');
                   SET ROLE {manager}; SELECT mdrift.retrain('m')""")
    with pytest.raises(errors.InsufficientPrivilege):
        db.execute("SELECT mdrift.rescore('m')")
    db.execute(f"SET ROLE {owner}; GRANT ALL ON samples_scores TO {manager}; SET ROLE {manager}")
    assert one(db, "SELECT mdrift.rescore('m')") == 600


def test_tables_added_beside_anothers_versions_give_no_right(db, owner):
    db.execute(f"DROP TABLE {STORE[2]}; RESET ROLE")
    db.execute(f"""SET ROLE {new_role(db)};
                   CREATE TABLE {STORE[2]} OF mdrift.registry_deployment (number PRIMARY KEY);
                   INSERT INTO {STORE[2]} VALUES (1, 1)""")
    with pytest.raises(errors.UndefinedObject):
        db.execute("SELECT mdrift.drift('m', '{1,2,3}')")


def test_a_damaged_or_locked_model_stops_nobody_else(db, server, owner):
    db.execute(f"""
        SELECT mdrift.save('other', mdrift.get_model('m'));
        DELETE FROM {STORE[2]};
        ALTER TABLE {STORE[0]} ADD CHECK (source IS NOT NULL);
        RESET ROLE""")
    assert column(db, "SELECT deployed_version FROM mdrift.models ORDER BY name") == [None, 1]
    messages = notices(db)
    with server.connect(db.info.dbname, owner) as holder, holder.transaction():
        holder.execute('LOCK mdrift_store."other$settings"')
        db.execute("SET statement_timeout = '60s'; DROP TABLE samples CASCADE")
    assert sum("may still name a dropped table" in message for message in messages) == 2


def test_roles_without_the_schema_create_and_drop_tables(db, owner):
    db.execute("RESET ROLE; REVOKE ALL ON SCHEMA mdrift, mdrift_store FROM PUBLIC")
    db.execute(f"SET ROLE {owner}; CREATE TABLE own (); DROP TABLE own")
    add(db, 601, 610)
    db.execute("RESET ROLE")
    assert wrong_scores(db) == 0


def test_the_extension_refuses_a_schema_that_another_role_prepared(db):
    db.execute("DROP EXTENSION mdrift")
    db.execute(f"ALTER SCHEMA mdrift OWNER TO {new_role(db)}")
    with pytest.raises(errors.InsufficientPrivilege, match="no superuser"):
        db.execute("CREATE EXTENSION mdrift")
    db.execute("DROP SCHEMA mdrift; BEGIN; SET LOCAL search_path = mine; CREATE EXTENSION mdrift")
    assert one(db, "SHOW search_path") == "mine"


def test_no_function_raises_rights_or_trusts_the_search_path(db):
    """The exceptions name nothing but mdrift's functions, by schema."""
    assert column(
        db,
        """SELECT proname FROM pg_proc p JOIN pg_language l ON l.oid = prolang
           WHERE pronamespace = 'mdrift'::regnamespace
             AND (prosecdef OR lanname IN ('sql', 'plpgsql') AND prosqlbody IS NULL
                  AND ('search_path=pg_catalog, pg_temp' = ANY (proconfig)) IS NOT TRUE)
           ORDER BY 1""",
    ) == ["grant_model", "report_style", "revoke_model", "source_query"]


def test_reading_a_model_gives_no_right_to_its_source(db, owner):
    db.execute("RESET ROLE; SELECT mdrift.grant_model('m', 'public', 'read')")
    db.execute(f"SET ROLE {new_role(db)}")
    for call in [
        "timeline('m')",
        "moved_features('m')",
        "frontier_drift('m', '2020-02-01')",
        "candidate_families('m')",
        "conflicting_labels('m')",
        "compare_versions('m', 1, 1)",
        "report('m')",
        "backtest('samples', '2020-01-02', 1)",
    ]:
        with pytest.raises(errors.InsufficientPrivilege, match="table samples"):
            db.execute(f"SELECT * FROM mdrift.{call}")


def test_reports_and_neighbors_obey_row_policies(db, owner):
    db.execute("""RESET ROLE; SELECT mdrift.grant_model('m', 'public', 'read');
                  GRANT SELECT ON samples, samples_scores TO PUBLIC;
                  ALTER TABLE samples ENABLE ROW LEVEL SECURITY;
                  CREATE POLICY even ON samples USING (id % 2 = 0)""")
    db.execute(f"SET ROLE {new_role(db)}")
    assert one(db, "SELECT rows FROM mdrift.timeline('m')") == 300
    assert "<b>300</b>rows" in one(db, "SELECT mdrift.report('m')")
    assert one(db, "SELECT max(id::int % 2) FROM mdrift.neighbors('m', '{0,0,0}', 99)") == 0
