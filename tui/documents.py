"""Turns runs, declarations and failures into what the pager shows. It may take a while, so it runs in a thread."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress

import msgspec
from textual.content import Content
from textual.highlight import HighlightTheme, highlight

from collectors.model.facts import Basis, Contents, Partitions
from collectors.model.names import partition_name
from collectors.model.times import format_duration
from monitor.model.text import escape_controls
from monitor.model.words import counted, listed
from monitor.queries import evidence
from monitor.queries.evidence import Claim, DeclarationRow, ListingRow, RunRow
from monitor.queries.failures import FailureGroup
from monitor.queries.view import View
from tui import look
from tui.look import ACCENT, GOOD, MUTED, WARN, joined, text
from tui.widgets.facts import Fact
from tui.widgets.pager import Document, Pointer

_MOST_HIGHLIGHTED = 60_000
_MOST_SHOWN = 500_000
_TAB = "    "
_LOOKS_LIKE_LOG = re.compile(r"\d{2,4}[-/]\d\d[-/]\d\d[T ]\d\d:")
_LOOKS_LIKE_SQL = re.compile(r"\b(select|insert|create|merge|update|delete|alter|load|with)\s", re.IGNORECASE)


class _Colours(HighlightTheme):
    STYLES = {  # noqa: RUF012
        ("Keyword",): "$text-accent",
        ("Comment",): f"italic {MUTED}",
        ("Literal", "String"): GOOD,
        ("Literal", "Number"): WARN,
        ("Name", "Tag"): ACCENT,
    }


def documents_of(view: View, table: str, claims: Sequence[Claim], marked: str = "") -> list[Document]:
    """Inputs that only some of these claims have are pointed out."""
    inputs = [set(one.lineage.inputs) for one in claims if one.lineage and not _is_witness(one)]
    disputed = set.union(*inputs) - set.intersection(*inputs) if inputs else set()
    found = (
        _of_run(view, table, one, disputed) if isinstance(one, RunRow) else _of_declaration(one, disputed)
        for one in claims
    )
    names = [marked] if marked else sorted(disputed)
    return [document._replace(marked=names, source=one.source) for document, one in zip(found, claims, strict=True)]


def document_of_failure(group: FailureGroup) -> Document:
    if group.line is None:
        return Document(group.where, (), _record_lines(group.text), group.text)
    written = group.text.replace("\r\n", "\n").split("\n")
    line = min(max(group.line, 1), len(written)) - 1
    offset = None if group.column is None else len(_shown(written[line][: max(group.column - 1, 0)]))
    pointer = Pointer(line, offset, text(group.message).plain)
    return Document(group.where, (), _highlighted(group.text, is_json=False), group.text, pointer)


def partitions_said(told: Partitions) -> str:
    named = listed(map(partition_name, told.named), 2) if told.named else partition_name(told.fixed)
    dynamic = f"dynamic by {listed(told.dynamic_keys)}" if told.dynamic_keys else ""
    unnamed = f"{told.count:,} written" if told.count is not None and told.count != len(told.named) else ""
    return "; ".join(filter(None, (named, dynamic, unnamed)))


def _is_witness(claim: Claim) -> bool:
    return isinstance(claim, RunRow) and claim.basis is Basis.WITNESS


def _inputs(claim: Claim, disputed: Collection[str]) -> list[Fact]:
    if claim.lineage is None or _is_witness(claim):
        return []
    inputs = sorted(claim.lineage.inputs, key=lambda name: name not in disputed)
    names = (text(f"+{name}", f"bold {WARN}") if name in disputed else text(name) for name in inputs)
    lacking = ", ".join(sorted(set(disputed) - set(inputs)))
    return [("Reads", joined(*names, by=", ") or "no table"), ("Lacks", text(lacking, f"bold {WARN}"))]


def _of_declaration(declared: DeclarationRow, disputed: Collection[str]) -> Document:
    retired = f"retired {look.stamp(declared.retired_at)} UTC" if declared.retired_at else ""
    facts = [("Where", joined(declared.place, declared.revision[:12], retired)), *_inputs(declared, disputed)]
    return Document(f"{declared.source} declares", facts, _record_lines(declared.text), declared.text)


def _of_run(view: View, table: str, run: RunRow, disputed: Collection[str]) -> Document:
    title = f"{run.source} at {look.stamp(run.ended_at)} UTC"
    took = f"took {format_duration(run.ended_at - run.started_at)}" if run.ended_at > run.started_at else ""
    facts: list[Fact] = [
        ("Run", joined(run.job, run.producer, run.engine, run.user and f"by {run.user}", took)),
        *_inputs(run, disputed),
        ("Wrote", partitions_said(run.partitions)),
    ]
    if raw := evidence.raw_record(view, run):
        where = raw.where.removeprefix(f"{view.config.path.parent}/")
        return Document(title, [("Where", where), *facts], _record_lines(raw.text), raw.text)
    if listing := evidence.listing_of(view, table, run.source):
        entry = "\n".join(_listing_lines(table, listing, run))
        facts.append(("Shown", "the inventory's entry as it is now, from which the write was inferred"))
        return Document(title, facts, _lines(Content(_shown(entry))), entry)
    return Document(title, [*facts, ("Record", "no longer kept: raw records expire before their lineage does")])


def _listing_lines(table: str, listing: ListingRow, run: RunRow) -> Iterator[str]:
    yield f"{'view' if listing.is_view else 'table'} {table}"
    yield from [f"  owner: {listing.owner}"] * bool(listing.owner)
    yield from _contents_lines(listing.contents)
    for partition, contents in listing.partitions:
        if partition in run.partitions.named:
            yield f"partition {partition_name(partition)}"
            yield from _contents_lines(contents)
    if listing.partitions:
        yield f"({counted(len(listing.partitions), 'partition')} in all)"


def _contents_lines(contents: Contents) -> Iterator[str]:
    for name, value in msgspec.structs.asdict(contents).items():
        if isinstance(value, int):
            yield f"  {name}: {look.stamp(value)} UTC" if name.endswith("_at") else f"  {name}: {value:,}"
    if contents.counters:
        yield "  the server's counters of rows have moved"


def _record_lines(raw: str) -> list[Content]:
    """JSON is indented, also after a log line's prefix. Its tokens stay as they were written."""
    prefix, brace, rest = raw.partition("{")
    if brace and "\n" not in prefix and len(raw) <= _MOST_SHOWN:
        with suppress(ValueError, RecursionError):
            body = _highlighted(msgspec.json.format(brace + rest, indent=2), is_json=True)
            return [text(prefix.rstrip(), MUTED), *body] if prefix.strip() else body
    if _LOOKS_LIKE_SQL.search(raw) and not raw.lstrip().startswith("{"):
        return list(map(_with_muted_log_prefix, _highlighted(raw, is_json=False)))
    return _lines(Content(_shown(raw)))


def _with_muted_log_prefix(line: Content) -> Content:
    if not _LOOKS_LIKE_LOG.match(line.plain):
        return line
    sql = _LOOKS_LIKE_SQL.search(line.plain)
    return text(line.plain[: sql.start()], MUTED) + line[sql.start() :] if sql else text(line.plain, MUTED)


def _shown(raw: str) -> str:
    cut = f"\n… {len(raw) - _MOST_SHOWN:,} more characters, which y copies" if len(raw) > _MOST_SHOWN else ""
    return escape_controls(raw[:_MOST_SHOWN]).replace("\t", _TAB) + cut


def _lines(content: Content) -> list[Content]:
    return content.split("\n") or [Content()]


def _highlighted(raw: str, *, is_json: bool) -> list[Content]:
    code = _shown(raw)
    coloured = highlight(code[:_MOST_HIGHLIGHTED], language="json" if is_json else "sql", theme=_Colours)
    return _lines(Content(code, [span for span in coloured.spans if span.style in _Colours.STYLES.values()]))
