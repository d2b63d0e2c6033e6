"""Writes the sources that were found as a commented config."""

import json
import textwrap
from collections.abc import Iterator
from pathlib import Path

from collectors.model.facts import Method
from linemon.setup.discovery import Discovery, Proposal
from linemon.setup.repositories import Repository
from monitor.model.text import escape_controls
from monitor.model.words import counted

_ROLES = {
    Method.STATIC: "Static: what the code says should happen",
    Method.HOOK: "Hook: what the engine reported as it ran",
    Method.LOG: "Log: what the engine ran",
    Method.INVENTORY: "Inventory: what exists, which coverage is measured against",
    Method.CATALOG: "Catalog: what people read",
}
_MOST_VARIABLES = 20
_TOP = """\
# Written by `linemon init`. Try it with `linemon doctor`, then run `linemon collect` and `linemon status`.
# Relative paths start at this file, and ${NAME} reads the environment.

# window = "7d"          # how far back the figures look
# roots = ["ods.*"]      # tables that are fed from outside, and so need no lineage
# exclude = ["tmp.*"]    # tables to leave out of every figure

# [store]
# url = "sqlite:///linemon.db"    # or postgresql://...

# [server]
# listen = "127.0.0.1:9750"       # any other interface needs a token
# token = "${LINEMON_TOKEN}"
"""
_RECEIVER = """\
[[source]]
name = "openlineage-http"
type = "openlineage"
http = true
"""
_METASTORE = """\
# An inventory shows the tables that no method saw. Without one, coverage counts only what the methods saw.
# [[source]]
# name = "metastore"
# type = "hive-metastore"    # or information-schema
# url = "postgresql://reader:${METASTORE_PASSWORD}@metastore/hive"
"""
_POSTGRES = """\
# An inventory shows the tables that no method saw. Take out the marks, and set the database's URL.
# [[source]]
# name = "database"
# type = "information-schema"
# url = "postgresql://reader:${DATABASE_PASSWORD}@host/database"
"""
_ROUTE = """\
# Where alerts go.
# [[route]]
# webhook = "${ONCALL_URL}"    # or alertmanager = "...", or apprise = "..."
"""


def config_text(discovery: Discovery, folder: Path) -> str:
    """Writes the text of a config in `folder`.

    If no source was found it has a receiver, as a config needs one source.
    """
    parts = [_TOP, *(_source(source, folder) for source in discovery.sources)]
    methods = {source.method for source in discovery.sources}
    if Method.HOOK not in methods:
        about = "# Receives OpenLineage events under `linemon run`, such as those of `linemon hook spark`.\n"
        parts.append(about + (textwrap.indent(_RECEIVER, "# ") if methods else _RECEIVER))
    if Method.INVENTORY not in methods:
        parts.append(_POSTGRES if any(source.type == "postgres-log" for source in discovery.sources) else _METASTORE)
    parts += [_ROUTE, *(_comment(f"Note: {note}") for note in discovery.notes)]
    return "\n".join(parts)


def relative_path(path: Path, folder: Path) -> str:
    """Relative only below the config's folder, where the two would be moved together."""
    if not path.is_relative_to(folder):
        return path.as_posix()
    text = path.relative_to(folder).as_posix()
    return path.as_posix() if text.startswith("~") else text


def _source(source: Proposal, folder: Path) -> str:
    path = relative_path(source.path, folder)
    lines = [
        f"# {_ROLES[source.method]}. Found in {counted(source.files, 'file')}.",
        "[[source]]",
        f"name = {_string(source.name)}",
        f"type = {_string(source.type)}",
        f"url = {_string(f'sqlite:///{path}')}" if source.is_database else f"path = {_string(path)}",
    ]
    if source.dialect:
        lines.append(f"dialect = {_string(source.dialect)}    # a guess")
    elif source.dialect is not None:
        lines.append('# dialect = "hive"    # the default; nothing in the SQL pointed to a dialect')
    if source.default_catalog:
        lines.append(f"default_catalog = {_string(source.default_catalog)}    # the only one seen")
    if source.repository:
        lines += _repository(source.repository)
    if source.method in (Method.HOOK, Method.LOG):
        lines.append('# tables = ["dw.*"]    # where this source is expected')
    if source.method is Method.LOG:
        lines.append('# timezone = "UTC"     # for times without a zone')
    return "\n".join(lines) + "\n"


def _repository(found: Repository) -> Iterator[str]:
    yield '# default_schema = "staging"    # for names without one, if not the dialect\'s own'
    for key, patterns in (("only", found.only), ("ignore", found.ignore)):
        if patterns:
            yield f"{key} = [{', '.join(map(_string, patterns))}]"
    if found.variables:
        yield "# vars = { " + ", ".join(f'{_string(name)} = ""' for name in found.variables[:_MOST_VARIABLES]) + " }"
    for rule, is_sure in found.layouts:
        lines = ("[[source.files]]", f"match = {_string(rule.match)}", f"target = {_string(str(rule.target))}")
        yield f"# Other SQL reads {'' if is_sure else 'some of '}these query files by this name."
        yield from (line if is_sure else f"# {line}" for line in lines)


def _string(text: str) -> str:
    return json.dumps(text.replace("${", "$${"), ensure_ascii=False).replace("\x7f", "\\u007f")


def _comment(text: str) -> str:
    return (
        textwrap.fill(escape_controls(text), 118, initial_indent="# ", subsequent_indent="# ", break_long_words=False)
        + "\n"
    )
