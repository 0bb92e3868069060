#!/usr/bin/python3
"""Load public data sets into tables, replacing tables of the same names.

The connection comes from libpq's environment (PGHOST, PGDATABASE and so on). See docs/data.md.
"""

import argparse
import sys
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import psycopg
from psycopg import sql

from tables import SETS, Table


def replace_table(cursor: psycopg.Cursor[Any], table: Table) -> int:
    """Create and fill a table in the current schema, and return its number of rows."""
    ((schema,),) = cursor.execute("SELECT current_schema()").fetchall()
    if schema is None:
        raise ValueError("search_path names no schema to create tables in")
    name = sql.Identifier(schema, table.name)
    columns = sql.SQL(", ").join(
        sql.SQL("{} {}").format(sql.Identifier(column), sql.SQL(sql_type))
        for column, sql_type in table.columns.items()
    )
    key = sql.SQL(", ").join(map(sql.Identifier, table.key))

    cursor.execute(sql.SQL("DROP TABLE IF EXISTS {}").format(name))
    cursor.execute(sql.SQL("CREATE TABLE {} ({}, PRIMARY KEY ({}))").format(name, columns, key))
    with cursor.copy(sql.SQL("COPY {} FROM STDIN (FREEZE)").format(name)) as copy:
        for row in table.rows:
            copy.write_row(row)
    count = cursor.rowcount
    cursor.execute(sql.SQL("ANALYZE {}").format(name))
    return count


def load_set(connection: psycopg.Connection[Any], data_dir: Path, name: str) -> dict[str, int]:
    """Load all of a set's tables or none, and return their numbers of rows."""
    with connection.transaction(), connection.cursor() as cursor:
        return {table.name: replace_table(cursor, table) for table in SETS[name](data_dir / name)}


def main() -> None:
    known = ", ".join(SETS)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_dir", type=Path, help="a folder with a subfolder for each set")
    parser.add_argument("sets", nargs="*", metavar="set", help=f"{known} (default: all present)")
    args = parser.parse_args()

    if unknown := [name for name in args.sets if name not in SETS]:
        parser.error(f"unknown set {unknown[0]}: choose from {known}")
    names = args.sets or [name for name in SETS if (args.data_dir / name).is_dir()]
    if not names:
        parser.error(f"{args.data_dir} has none of the folders {known}")

    try:
        with psycopg.connect(autocommit=True) as connection:
            for name in names:
                for table, count in load_set(connection, args.data_dir, name).items():
                    print(f"{table}: {count:,} rows", flush=True)
    except (OSError, ValueError, BadZipFile, psycopg.Error) as error:
        sys.exit(f"{parser.prog}: {error}")


if __name__ == "__main__":
    main()
