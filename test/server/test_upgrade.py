"""New versions of the extension and of PostgreSQL, and what was stored before them."""

import gzip
import os
import re
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
from psycopg import errors

from loop_support import add, add_version, column, notices, one, train, wrong_scores
from private_server import SCRIPT

ROOT = Path(__file__).resolve().parents[2]
RELEASES = sorted(path.parent for path in ROOT.glob("test/fixtures/*/dump.sql.gz"))
CURRENT = re.search(r"default_version = '(.*)'", (ROOT / "mdrift.control").read_text())[1]


@contextmanager
def extra_scripts(db, server, scripts):
    """Put these scripts, by version, beside the extension's own in the private installation."""
    folder = Path(one(db, "SELECT setting FROM pg_config WHERE name = 'SHAREDIR'")) / "extension"
    assert folder.is_relative_to(server.folder.parents[1])
    files = {folder / f"mdrift--{version}.sql": text for version, text in scripts.items()}
    try:
        for file, text in files.items():
            file.write_text(text)
            file.chmod(0o644)
        yield
    finally:
        for file in files:
            file.unlink()


def definitions(db, server):
    """The extension's objects with their privileges and comments, as pg_upgrade would see them."""
    dump = server.run("pg_dump", "--schema-only", "--binary-upgrade", db.info.dbname)
    noise = r"^(\\|SET |SELECT pg_catalog.binary_upgrade_set_next|-- PostgreSQL|--$|$).*\n"
    entries = re.split(r"^(?=-- Name: )", re.sub(noise, "", dump, flags=re.M), flags=re.M)[1:]
    return {entry for entry in entries if not re.match(".*Schema: (public|mdrift_store)", entry)}


def test_a_library_of_another_version_says_so_and_loses_nothing(db, server):
    train(db, watch=True)
    db.execute("CREATE TABLE kept AS SELECT mdrift.get_model('m') AS model")
    db.execute("UPDATE pg_extension SET extversion = '0.0.9' WHERE extname = 'mdrift'")
    with server.connect(db.info.dbname) as later:
        for call in [
            "mdrift.drift('m', '{1,2,3}')",
            "mdrift.drift(model, '{1,2,3}') FROM kept",
            "mdrift.fit(features, malicious, family) FROM samples",
            "mdrift.profile(features) FROM samples",
            "mdrift.retrain('m')",
            "* FROM mdrift.models",
        ]:
            with pytest.raises(errors.ObjectNotInPrerequisiteState, match="ALTER EXTENSION"):
                later.execute(f"SELECT {call}")
        messages = notices(later)
        add(later, 601, 610)
        assert "ALTER EXTENSION" in messages[0]
        later.execute("CREATE TABLE copied AS SELECT model::text::mdrift.model FROM kept")
        later.execute("DROP TABLE copied")
        assert "4d44524d" in server.run("pg_dump", db.info.dbname)

        with extra_scripts(db, server, {f"0.0.9--{CURRENT}": ""}):
            db.execute("ALTER EXTENSION mdrift UPDATE")
        assert one(later, "SELECT mdrift.rescore('m')") == 10
        assert wrong_scores(later) == 0


def differences_after_update(db, server, version, scripts, prepare):
    fresh = definitions(db, server)
    db.execute("DROP EXTENSION mdrift")
    with extra_scripts(db, server, scripts):
        db.execute(f"CREATE EXTENSION mdrift VERSION '{version}'")
        prepare()
        db.execute("ALTER EXTENSION mdrift UPDATE")
    return sorted(definitions(db, server) ^ fresh)


@pytest.mark.parametrize("complete", [True, False])
def test_an_update_from_a_made_up_version(db, server, complete):
    """It lacks a column of the registry, a function and a privilege."""
    old = (ROOT / f"build/mdrift--{CURRENT}.sql").read_text()
    old += """DROP FUNCTION mdrift.report_style; REVOKE ALL ON mdrift.models FROM PUBLIC;
              ALTER TYPE mdrift.registry_version RENAME ATTRIBUTE since TO start"""
    update = f"""
        {one(db, "SELECT pg_get_functiondef('mdrift.report_style'::regproc)")};
        COMMENT ON FUNCTION mdrift.report_style IS
            {one(db, "SELECT quote_literal(obj_description('mdrift.report_style'::regproc))")};
        ALTER TYPE mdrift.registry_version RENAME ATTRIBUTE start TO since CASCADE;
        {"GRANT SELECT ON mdrift.models TO PUBLIC" if complete else ""}"""

    def prepare():
        db.execute("CREATE TABLE versions OF mdrift.registry_version")

    scripts = {"0.0.9": old, f"0.0.9--{CURRENT}": update}
    differences = differences_after_update(db, server, "0.0.9", scripts, prepare)
    assert [entry for entry in differences if "Name: TABLE models; Type: ACL" not in entry] == []
    assert bool(differences) != complete
    db.execute("SELECT since FROM versions")


@pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)
def test_what_a_release_stored_gives_the_same_scores(db, server, release):
    """scripts/write-fixtures made the dump, which holds the answers that it expects."""

    def restore():
        file = server.folder / "fixture.sql"
        file.write_bytes(gzip.decompress((release / "dump.sql.gz").read_bytes()))
        file.chmod(0o644)
        server.run("psql", "-Xq", "-v", "ON_ERROR_STOP=1", "-f", file, db.info.dbname)

    if release.name == CURRENT:
        restore()
    else:
        old = gzip.decompress((release / "install.sql.gz").read_bytes()).decode()
        assert not differences_after_update(db, server, release.name, {release.name: old}, restore)

    found = db.execute("SELECT name, expected, answer FROM expected JOIN answers USING (name)")
    assert found.rowcount == one(db, "SELECT count(*) FROM expected") > 100
    for name, expected, answer in found:
        assert {key: answer[key] for key in expected} == pytest.approx(
            expected, rel=1e-3, abs=1e-4
        ), name
    add(db, 1001, 1010)
    assert one(db, "SELECT count(*) FROM samples_scores WHERE id > 1000 AND error IS NULL") == 10
    assert one(db, "SELECT mdrift.retrain('m')") == 3
    assert all(
        column(
            db,
            """SELECT mdrift.refit(model, features, malicious, family) IS NOT NULL
               FROM models, samples WHERE models.name = 'auto on numbers' """,
        )
    )


def test_pg_upgrade(start_server):
    """To the PostgreSQL of MDRIFT_UPGRADE_TO, a pg_config, or else to the same one."""
    pg_config = os.environ.get("MDRIFT_UPGRADE_TO")
    old = start_server()
    old.create_database("live")
    with old.connect("live") as db:
        train(db, watch=True)
        add_version(db, 0.4)
        db.execute("CREATE ROLE scorer LOGIN; SELECT mdrift.grant_model('m', 'scorer')")
        db.execute("CREATE TABLE profiles AS SELECT mdrift.profile(features) FROM samples")
        queries = ["TABLE samples_scores", "TABLE samples_scores_monthly", "TABLE profiles"]
        queries += ["TABLE mdrift.models", "TABLE mdrift.deployments"]
        before = [db.execute(query).fetchall() for query in queries]
        old_programs = one(db, "SELECT setting FROM pg_config WHERE name = 'BINDIR'")

        # 15.20 gives every column the option pg_attver, which 18.6 does not know.
        if pg_config:
            db.execute("UPDATE pg_attribute SET attoptions = NULL WHERE attrelid >= 16384")
    old.stop()

    if pg_config:
        install = SCRIPT.with_name("install-private")
        subprocess.run(install, check=True, env={**os.environ, "PG_CONFIG": pg_config})
    new = start_server(pg_config=pg_config)
    with new.connect() as db:
        new_programs = one(db, "SELECT setting FROM pg_config WHERE name = 'BINDIR'")
    new.stop()
    checksums = "checksum version: +[1-9]"
    if re.search(checksums, new.run("pg_controldata", new.data)) and not re.search(
        checksums, old.run("pg_controldata", old.data)
    ):
        new.run("pg_checksums", "--disable", "--no-sync", new.data)
    programs = ["-b", old_programs, "-B", new_programs]
    folders = ["-d", old.data, "-D", new.data]
    try:
        new.run("env", "-C", new.folder, "pg_upgrade", "--no-sync", *programs, *folders)
    finally:
        for log in new.data.glob("pg_upgrade_output.d/*/log/pg_upgrade_dump_*.log"):
            print(log.read_text()[-2000:])
    new.start()
    with new.connect("live") as db:
        assert [db.execute(query).fetchall() for query in queries] == before
        assert one(db, "SELECT mdrift.retrain('m')") == 3
        add(db, 601, 610)
        assert one(db, "SELECT mdrift.rescore('m')") == 600
        assert wrong_scores(db) == 0
    with new.connect("live", "scorer") as db:
        assert one(db, "SELECT mdrift.drift('m', '{1,2,3}')") > 0
