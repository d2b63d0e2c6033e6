"""Runs the cases in cases/DIALECT.sql, which are model-labelled and follow each dialect's documentation.

A case is a `-- case: title` line, any `-- schema: table columns...` lines, its SQL, and what is expected:

    -- > kind target < inputs | column=source+source column=

There is one such line for each write to a table that is not temporary, and one `-- > error class` for each
failure. Without a `|`, columns are not compared. The default schema is `d`, and is left out of names.
"""

import re
from pathlib import Path

import pytest

from collectors.sql.analyse import analyse_script
from collectors.sql.model import Context, Script

CASES = [
    pytest.param(path.stem, body, id=f"{path.stem}: {title}")
    for path in sorted(Path(__file__).with_name("cases").glob("*.sql"))
    for title, _, body in (case.partition("\n") for case in path.read_text().split("-- case: ")[1:])
]


def describe(lineage):
    columns = (f"{own.column}={'+'.join(map('.'.join, own.sources))}" for own in lineage.columns)
    words = [lineage.kind, lineage.target, *(["<", *lineage.inputs] if lineage.inputs else []), "|", *columns]
    return re.sub(r"(?<![\w.])d\.", "", " ".join(words))


def outcome(dialect, body):
    listed = map(str.split, re.findall(r"^-- schema: (.*)", body, re.M))
    schemas = {name if "." in name else f"d.{name}": tuple(columns) for name, *columns in listed}
    for statement in analyse_script(Script(body, Context(dialect, default_schema="d")), schemas.get):
        yield from (describe(write.lineage) for write in statement.writes if not write.lineage.temporary)
        if statement.error:
            yield f"error {statement.error.error} | {statement.error.message}"


@pytest.mark.parametrize(("dialect", "body"), CASES)
def test_a_case_gives_its_labelled_lineage(dialect, body):
    expected = re.findall(r"^-- > (.*)", body, re.M)
    found = list(outcome(dialect, body))
    for at, line in enumerate(expected[: len(found)]):
        if "|" not in line and line.split()[0] == found[at].split()[0]:
            found[at] = found[at].partition(" |")[0]
    assert found == expected
