"""Private PostgreSQL servers for tests, through scripts/server."""

import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import psycopg
from psycopg import sql
from psycopg.conninfo import make_conninfo

SCRIPT = Path(__file__).resolve().parents[2] / "scripts" / "server"

Connection = psycopg.Connection[tuple[Any, ...]]
Settings = Mapping[str, object]


def _script(*args: object) -> str:
    """Run scripts/server. What it prints on failure lands in pytest's captured output."""
    command = [str(arg) for arg in (SCRIPT, *args)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


class Server:
    """A server in a folder of its own. It has no data and no process until it is started."""

    def __init__(self) -> None:
        self.folder = Path(_script("new").strip())
        self.data = self.folder / "data"

    def start(self, settings: Settings | None = None) -> None:
        """Start the server. The settings also hold for later starts."""
        _script("start", self.folder, *(f"{k}={v}" for k, v in (settings or {}).items()))

    def stop(self, mode: str = "fast") -> None:
        """Stop the server. The mode "immediate" makes the next start a crash recovery."""
        _script("stop", self.folder, mode)

    def remove(self) -> None:
        _script("remove", self.folder)

    def log(self) -> str:
        return (self.folder / "log").read_text(errors="replace")

    def run(self, *command: object) -> str:
        """Run a program such as pg_dump as the server's user, who can write to `folder`."""
        return _script("exec", "env", f"PGHOST={self.folder}", "PGUSER=postgres", *command)

    def conninfo(self, dbname: str = "postgres", user: str = "postgres") -> str:
        return make_conninfo(host=str(self.folder), port=5432, dbname=dbname, user=user)

    def connect(self, dbname: str = "postgres", user: str = "postgres") -> Connection:
        return psycopg.connect(self.conninfo(dbname, user), autocommit=True)

    def create_database(self, name: str) -> None:
        """Create a database that has the extension."""
        with self.connect() as admin:
            admin.execute(sql.SQL("CREATE DATABASE {}").format(sql.Identifier(name)))
        with self.connect(name) as connection:
            connection.execute("CREATE EXTENSION mdrift")

    def drop_database(self, name: str) -> None:
        with self.connect() as admin:
            admin.execute(sql.SQL("DROP DATABASE {} WITH (FORCE)").format(sql.Identifier(name)))
