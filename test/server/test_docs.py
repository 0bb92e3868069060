"""The manual's SQL runs, and its table of options is true."""

import json
import re
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PAGES = sorted([*ROOT.glob("README.md"), *ROOT.glob("docs/**/*.md")])
BLOCK = re.compile(r"(<!-- not run: [^\n]+ -->\s*?)?^ *```sql\n(.*?)^ *```$", re.M | re.S)
METHODS = ["auto", "cade", "hcc", "trees", "dream", "novelty"]


def examples(page):
    return [textwrap.dedent(sql) for skipped, sql in BLOCK.findall(page) if not skipped]


def test_examples_are_found():
    page = (
        "```sql\nA\n```\n<!-- not run: why -->\n```sql\nB\n```\n```sh\nC\n```\n  ```sql\n  D\n  ```"
    )
    assert examples(page) == ["A\n", "D\n"]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if examples(page.read_text())], ids=lambda page: page.name
)
def test_examples_run(server, db, page):
    script = "\n".join(examples(page.read_text()))
    if re.search(r"^CREATE EXTENSION mdrift\b", script, re.M):
        db.execute("DROP EXTENSION mdrift")
    file = server.folder / "examples.sql"
    file.write_text(script)
    file.chmod(0o644)
    server.run("psql", "-Xq", "-v", "ON_ERROR_STOP=1", "-d", db.info.dbname, "-f", file)


def documented_options():
    """Each option's cells, by the headings of its table."""
    options, headings = {}, []
    for line in (ROOT / "docs/options.md").read_text().splitlines():
        cells = [cell.strip() for cell in line.split("|")[1:-1]]
        if cells[:1] == ["option"]:
            headings = cells
        elif cells and cells[0].startswith("`"):
            options[cells[0].strip("`")] = dict(zip(headings, cells, strict=True))
    return options


def test_every_option_is_documented():
    source = (ROOT / "src/core/options.c").read_text()
    assert set(re.findall(r"^ +OPTION\((\w+),", source, re.M)) == set(documented_options())


@pytest.mark.parametrize("method", METHODS)
def test_documented_defaults(db, method):
    (actual,) = db.execute(
        """SELECT mdrift.describe(mdrift.fit(ARRAY[i], i < 2, NULL, %s::jsonb)) -> 'options'
           FROM generate_series(1, CASE WHEN %s = 'novelty' THEN 100 ELSE 2 END) i""",
        (json.dumps({"method": method}), method),
    ).fetchone()
    cells = {
        name: row.get(method, row.get("default")) for name, row in documented_options().items()
    }
    del actual["method"], cells["method"]
    assert actual == {name: json.loads(c) for name, c in cells.items() if c not in ("", "-", None)}
