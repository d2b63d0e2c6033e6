"""Names that may be one dataset or two, each with the config that settles it."""

import json
from collections.abc import Iterator, Sequence

from linemon.setup.checks import Diagnosis, Severity
from monitor.model.words import counted
from monitor.queries import identity
from monitor.queries.view import View

_TWINS_SHOWN = 10


def check_names(view: View) -> Iterator[Diagnosis]:
    for addresses, tables in identity.collisions(view):
        detail = (
            f"{' and '.join(addresses)} have {counted(len(tables), 'table name')} in common, and nothing shows that "
            f"they are one system; so {' and '.join(tables[0])} are two tables"
        )
        yield Diagnosis("names", Severity.WARNING, detail, _lines_to_paste(addresses))
    twins = identity.twins(view)
    for pair in twins[:_TWINS_SHOWN]:
        yield Diagnosis("names", Severity.WARNING, f"{' and '.join(pair)} may be one table", _lines_to_paste(pair))
    if more := twins[_TWINS_SHOWN:]:
        fix = "If a source leaves out the catalog, set its `default_catalog` and run `linemon collect --reread`."
        yield Diagnosis("names", Severity.WARNING, f"{counted(len(more), 'more pair')} of tables may be one", fix)


def _lines_to_paste(names: Sequence[str]) -> str:
    line = f"names = {json.dumps(list(names), ensure_ascii=False)}"
    return f"Add this to the config if they are one, or put [[separate]] in place of [[same]]:\n[[same]]\n{line}"
