"""Private PostgreSQL servers for tests, through scripts/server."""

import os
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


class Server:
    """A server in a folder of its own. It has no data and no process until it is started."""

    def __init__(self, pg_config: str | None = None) -> None:
        self.environment = {**os.environ, "PG_CONFIG": pg_config} if pg_config else None
        self.folder = Path(self._script("new").strip())
        self.data = self.folder / "data"

    def _script(self, *args: object) -> str:
        """Run scripts/server. What it prints on failure lands in pytest's captured output."""
        command = [str(arg) for arg in (SCRIPT, *args)]
        try:
            return subprocess.check_output(command, env=self.environment, text=True)
        except subprocess.CalledProcessError as failure:
            print(failure.output[-4000:])
            raise

    def start(self, settings: Settings | None = None) -> None:
        """Start the server. The settings also hold for later starts."""
        self._script("start", self.folder, *(f"{k}={v}" for k, v in (settings or {}).items()))

    def stop(self, mode: str = "fast") -> None:
        """Stop the server. The mode "immediate" makes the next start a crash recovery."""
        self._script("stop", self.folder, mode)

    def remove(self) -> None:
        self._script("remove", self.folder)

    def log(self) -> str:
        return (self.folder / "log").read_text(errors="replace")

    def run(self, *command: object) -> str:
        """Run a program such as pg_dump as the server's user, who can write to `folder`."""
        return self._script("exec", "env", f"PGHOST={self.folder}", "PGUSER=postgres", *command)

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
