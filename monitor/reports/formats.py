"""A report as HTML, Markdown, a chat message, CSV or JSON. In each, names and SQL stay text."""

import csv
import io
import json
import re
from collections.abc import Iterator
from typing import Any

import jinja2
from markupsafe import Markup, escape
from msgspec import Struct
from msgspec.structs import asdict

from collectors.model.times import SECOND, format_time
from monitor.model.text import escape_controls
from monitor.model.words import counted, first_few, listed
from monitor.queries.gaps import GapKey
from monitor.queries.ratio import Ratio
from monitor.reports import wording
from monitor.reports.model import FailureLine, WeeklyReport
from monitor.reports.news import News
from monitor.reports.redaction import redacted

# An underscore inside a word is no emphasis, and most names have one.
_MARKDOWN_SPECIAL = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.|^[#=+-](?=\D)")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
_CODE_SPAN = re.compile(r"`([\w *.()-]+)`")
_MENTION = re.compile(r"@(?=(?:all|channel|everyone|here)\b)", re.IGNORECASE)
_FORMULA_STARTS = ("=", "+", "-", "@")


def render(report: WeeklyReport, format: str) -> str:
    # A report that release 1 stored still has its literals.
    report = redacted(report)
    if format == "json":
        return json.dumps(_plain(report), indent=2) + "\n"
    return _csv(report) if format == "csv" else _from_template(report, format)


def subject(report: WeeklyReport) -> str:
    words = wording.Wording(report)
    return f"{words.title}: {News(report).headline}. {words.headline}"


def _from_template(report: WeeklyReport, format: str) -> str:
    is_html = format == "html"
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("monitor.reports"),
        autoescape=is_html,
        finalize={"html": _html_text, "md": _markdown_text, "chat": _chat_text}[format],
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    phrases = (wording.percent, wording.of, wording.span, wording.hours, wording.titled, wording.gain, wording.headed)
    environment.filters |= {
        each.__name__: each for each in (*phrases, wording.failure_rate, counted, listed, first_few)
    }
    environment.filters["with_code"] = _html_with_code if is_html else _markdown_with_code
    environment.filters["number"] = "{:,}".format
    environment.filters["signed"] = lambda count: f"{count:+,}".replace("-", "−") if count else "0"
    return environment.get_template(f"report.{format}.j2").render(
        report=report, words=wording.Wording(report), news=News(report)
    )


def _html_text(value: object) -> object:
    return escape_controls(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _chat_text(value: object) -> str:
    """Chats differ in their markup, so it has none. A name must not call a whole channel."""
    return _MENTION.sub("@ ", " ".join(escape_controls(str(value)).split())).replace("<", "‹").replace(">", "›")


def _markdown_text(value: object) -> object:
    if isinstance(value, Markup):
        return value
    return _escaped_markdown(" ".join(str(value).split()))


def _escaped_markdown(text: str) -> str:
    return _MARKDOWN_SPECIAL.sub(r"\\\g<0>", escape_controls(text)).translate(_ENTITIES)


def _html_with_code(text: str) -> Markup:
    """A fix names commands and keys in backticks."""
    return Markup(_CODE_SPAN.sub(r"<code>\1</code>", str(escape(escape_controls(text)))))


def _markdown_with_code(text: str) -> Markup:
    pieces = _CODE_SPAN.split(" ".join(text.split()))
    return Markup("".join(f"`{piece}`" if at % 2 else _escaped_markdown(piece) for at, piece in enumerate(pieces)))


def _plain(value: Any) -> Any:
    """Converts a value as the other commands' JSON does: ISO times, seconds, and ratios as `covered` of `total`."""
    if isinstance(value, Ratio):
        return {"covered": value.part, "total": value.total}
    if isinstance(value, FailureLine):
        fields = asdict(value) | {"error": f"{value.error}: {value.message}"}
        return {name: item for name, item in fields.items() if name != "message"}
    if isinstance(value, Struct):
        return dict(_plain_field(name, item) for name, item in asdict(value).items())
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    return list(map(_plain, value)) if isinstance(value, list) else value


def _plain_field(name: str, value: Any) -> tuple[str, Any]:
    if name.endswith("_ms"):
        return f"{name.removesuffix('_ms')}_s", None if value is None else round(value / SECOND, 3)
    if name.endswith("_at") or name == "since":
        return name, None if value is None else format_time(value)
    if name in ("source", "producer"):
        return name, value or None
    return "methods" if name == "by_method" else name, _plain(value)


def _csv(report: WeeklyReport) -> str:
    """Writes one figure a row, so that weeks can be stacked and pivoted."""
    out = io.StringIO()
    writer = csv.writer(out)
    writer.writerow(("week", "section", "name", "measure", "value", "total"))
    for row in _csv_rows(_plain(report)):
        writer.writerow(map(_cell, (report.week, *row)))
    return out.getvalue()


def _csv_rows(report: dict[str, Any]) -> Iterator[tuple[object, ...]]:
    coverage, change = report.pop("coverage"), report.pop("change") or {}
    report["gaps"] = [
        gap | {"name": " ".join(filter(None, map(gap.get, GapKey._fields)))} for gap in report["gaps"] or ()
    ]
    by_method, verdicts = coverage.pop("methods"), coverage.pop("verdicts")
    yield from _measures("coverage", "", coverage)
    yield from _measures("report", "", {key: value for key, value in report.items() if not isinstance(value, list)})
    for section, values in (("methods", by_method), ("verdicts", verdicts)):
        for name, value in values.items():
            yield from _measures(section, name, {"tables": value})
    change.pop("previous", None)  # it is in the trend
    yield from (("change", name, kind, 1, "") for kind, names in change.items() for name in names)
    for section, items in report.items():
        for rank, item in enumerate(items if isinstance(items, list) else (), 1):
            yield from _measures(section, item.pop("name", item.pop("week", rank)), item)


def _measures(section: str, name: object, values: dict[str, Any]) -> Iterator[tuple[object, ...]]:
    for measure, value in values.items():
        if measure == "capture":
            yield from _measures(section, name, {f"capture of {by or 'others'}": ratio for by, ratio in value.items()})
        elif isinstance(value, dict):
            yield section, name, measure, value["covered"], value["total"]
        else:
            yield from ((section, name, measure, one, "") for one in (value if isinstance(value, list) else [value]))


def _cell(value: object) -> object:
    """A spreadsheet runs a cell that begins like a formula, unless an apostrophe leads."""
    if not isinstance(value, str):
        return value
    text = escape_controls(value)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text
