"""The private servers are private, and run this checkout's build."""

from pathlib import Path


def test_server_is_reachable_only_by_its_owner(server, db):
    assert db.execute("SHOW listen_addresses").fetchone() == ("",)
    assert db.execute("SHOW unix_socket_directories").fetchone() == (str(server.folder),)
    assert server.folder.stat().st_mode & 0o077 == 0


def test_extension_comes_from_the_private_prefix(server, db):
    folders = db.execute("SELECT setting FROM pg_config WHERE name IN ('PKGLIBDIR', 'SHAREDIR')")
    prefix = server.folder.parents[1] / "prefix"
    assert [prefix in Path(folder).parents for (folder,) in folders] == [True, True]


def test_standby_has_its_primarys_extension_and_settings(start_server):
    primary = start_server({"cluster_name": r"it's a \ name"})
    primary.create_database("copied")
    with start_server(standby_of=primary).connect("copied") as standby:
        assert standby.execute(
            "SELECT pg_is_in_recovery(), current_setting('cluster_name')"
            " FROM pg_extension WHERE extname = 'mdrift'"
        ).fetchone() == (True, r"it's a \ name")
