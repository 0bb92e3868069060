"""Fixtures for tests that need real servers. Connections are in autocommit mode."""

import itertools
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

import pytest

from private_server import Connection, Server, Settings

_database_numbers = itertools.count(1)


def pytest_configure() -> None:
    """Forget libpq's environment, which could lead to a server that is not ours."""
    for name in list(os.environ):
        if name.startswith("PG") and not name.startswith("PG_"):
            del os.environ[name]


@contextmanager
def _fresh_database(server: Server) -> Iterator[Connection]:
    name = f"test_{next(_database_numbers)}"
    server.create_database(name)
    with server.connect(name) as connection:
        yield connection
    server.drop_database(name)


@pytest.fixture(scope="session")
def server() -> Iterator[Server]:
    """The server that tests share. A test that stops one takes its own from `start_server`."""
    shared = Server()
    try:
        shared.start()
        yield shared
    finally:
        shared.remove()


@pytest.fixture
def db(server: Server) -> Iterator[Connection]:
    """A connection to a database with the extension, for this test alone."""
    with _fresh_database(server) as connection:
        yield connection


@pytest.fixture(scope="module")
def module_db(server: Server) -> Iterator[Connection]:
    """The same for a whole module, so that its tests can share a trained model."""
    with _fresh_database(server) as connection:
        yield connection


@pytest.fixture
def start_server() -> Iterator[Callable[..., Server]]:
    """Start further servers: start_server({"wal_level": "logical"}) or (standby_of=primary)."""
    with ExitStack() as cleanup:

        def start(
            settings: Settings | None = None,
            standby_of: Server | None = None,
            pg_config: str | None = None,
        ) -> Server:
            started = Server(pg_config)
            cleanup.callback(started.remove)
            if standby_of:
                standby_of.run(
                    "pg_basebackup", "-D", started.data, "-R", "--checkpoint=fast", "--no-sync"
                )
            started.start(settings)
            return started

        yield start
