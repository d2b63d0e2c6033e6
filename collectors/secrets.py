"""Masks passwords, keys and tokens before text is stored or shown.

Only a secret's own characters are replaced, never the quotes round it, so SQL and JSON keep their shape.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator

MASK = "***"

_Span = tuple[int, int]

# One of these is in every text that has a secret. Each costs a scan of the text, so they are few.
_KEYWORDS = ("pass", "pwd", "secret", "token", "key", "credential", "identified", "auth", "sig")
# Other keys are columns: `order_key`, `partition_key`.
_SECRET_KEY_KINDS = (
    *("secret", "access", "private", "api", "account", "encryption"),
    *("symmetric", "master", "sse", "signing", "shared"),
)
_SECRET_NAME = re.compile(
    rf"""(?: pass(?:word|wd|phrase) | (?<![a-z])pass | pwd | secret | token | credentials? | authorization
           | (?: {"|".join(_SECRET_KEY_KINDS)} ) [._-]? key (?: [._-]? id )?
         ) (?: [._-]? (?: value | string | json | base64 | \d+ ) )? \Z
         | azure\.account\.key\. | basic\.auth\.user\.info\Z""",
    re.VERBOSE,
)
_NAME_PART = re.compile(r"[\w.-]{0,200}")
# A space, also as JSON escapes it.
_GAP = r"(?:\s|\\+[nrt])"
_QUOTE = r"""\\*["']|\\+u0027"""
_ASSIGNMENT = re.compile(
    rf"(?P<closing>{_QUOTE}|`)?{_GAP}*+(?P<operator>=>|:=|[=:,]|\\+u003d)?{_GAP}*+(?P<opening>{_QUOTE})?"
)
_XML_VALUE = re.compile(rf"</name>{_GAP}*<value>([^<\"]*)</value>")
_IDENTIFIED = re.compile(
    rf"identified{_GAP}+(?:with{_GAP}+\S+?{_GAP}+)?(?:by|as){_GAP}+(?:(?:password|values){_GAP}+)?"
    rf"(?:(?P<opening>{_QUOTE})|(?P<bare>[\w$#]+)(?={_GAP}*(?:;|\Z|\\*\"|default|account|profile)))"
)
_BARE_VALUE = re.compile(r"""(?:[^\s"'\\;&]|\\+(?:/|u003d))+""")
_SCHEME_AND_TOKEN = re.compile(r"(?:bearer|basic|token) +([\w.~+/=-]{6,})")
_URL_PASSWORD = re.compile(r"""://[^\s/:@"'\\]*:((?:[^\s/"'\\]*|(?!\d+/)[^\s@"'\\]*))@(?=[\w\[/$])""")
_ORACLE_PASSWORD = re.compile(r"""jdbc:oracle:\w+:\w+/([^\s@"'\\]+)@""")
_SIGNATURE = re.compile(r"""(?:[?&]|\\u0026)(?:sig|(?:x-amz-|x-goog-)?signature)=([^\s&"'\\]+)""")
# Values that say where a secret is, or that there is none.
_NO_SECRET = re.compile(r"\$\{[^}]*\}?|\{\{.*|\*+.*|true|false|null|none|\?|%s", re.DOTALL)
_SET_COMMAND = re.compile(rf"(?:\A|[;\"'>:\n]|\\n){_GAP}*set{_GAP}+(?:\w+:)?\Z")
_UPDATE = re.compile(r"(?:\b|\\[nt])update\b[^;]*\Z")
_BARE_CONTEXT = re.compile(r"(?:[?&;]|\\u0026|(?:conf|hivevar|define)[ =]['\"]?|(?:host|user|dbname)=\S+ )\Z")
_CLAUSE = re.compile(r"(?:\b|\\[nt])(select|from|options|create|alter|copy)\b")
_SQL_CLAUSE = re.compile(r"(?:\b|\\[nt])(?:select|where|join|on|and|or|when|set|having|partition)\b")
_JSON_START = re.compile(r'\A\s*\[|\{\s*"')
_JSON_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"')
_AFTER_JSON_STRING = re.compile(r'\s*(?:[,:]\s*["{\[]|[}\]]+(?:[,\s]|\Z))')
_LOOK_BACK = 400


def may_hold_secret(text: str) -> bool:
    """If not, neither does any piece of it, and none need be masked."""
    lower = text.lower()
    return "@" in lower or any(map(lower.__contains__, _KEYWORDS))


def mask(text: str) -> str:
    """`text` with each secret replaced by `MASK`. Masking twice changes nothing."""
    lower = text.lower()
    if len(lower) != len(text):
        lower = text.encode("ascii", "replace").decode().lower()
    spans = [span for keyword in _KEYWORDS if keyword in lower for span in _near(keyword, lower)]
    if "@" in lower:
        spans += (match.span(1) for match in _URL_PASSWORD.finditer(lower))
        spans += (match.span(1) for match in _ORACLE_PASSWORD.finditer(lower))
    if not spans:
        return text
    if (opening := _JSON_START.search(text)) and _is_json(text[opening.start() :]):
        return mask(text[: opening.start()]) + _mask_json(text[opening.start() :])
    pieces: list[str] = []
    at = 0
    for start, stop in sorted(spans, key=lambda span: (span[0], -span[1])):
        if at <= start < stop and not _NO_SECRET.fullmatch(lower, start, stop):
            pieces += text[at:start], MASK
            at = stop
    return "".join(pieces) + text[at:]


def _is_json(text: str) -> bool:
    try:
        json.loads(text, parse_int=len)
    except (ValueError, RecursionError):
        return False
    return True


def _mask_json(text: str) -> str:
    """String by string, so that no quote of the document's own is taken for a secret's."""
    pieces: list[str] = []
    at, name, may_be_pair = 0, "", False
    for token in _JSON_STRING.finditer(text):
        gap = "".join(text[at : token.start()].split())
        value = json.loads(token[0])
        is_named = gap == ":" or (gap == "," and may_be_pair)
        is_secret = is_named and len(name) < _LOOK_BACK and _SECRET_NAME.search(name.lower())
        masked = _mask_named(name.lower(), value) if is_secret else mask(value)
        pieces += text[at : token.start()], token[0]
        if masked != value:
            pieces[-1] = json.dumps(masked)
        at, name, may_be_pair = token.end(), masked, gap.endswith(("[[", "],["))
    return "".join(pieces) + text[at:]


def _mask_named(name: str, value: str) -> str:
    if name.endswith("authorization"):
        token = _SCHEME_AND_TOKEN.match(value.lower())
        return value[: token.start(1)] + MASK if token else value
    return MASK if value and not _NO_SECRET.fullmatch(value.lower()) else value


def _near(keyword: str, text: str) -> Iterator[_Span]:
    if keyword == "sig":
        if "sig=" in text or "signature=" in text:
            yield from (match.span(1) for match in _SIGNATURE.finditer(text))
        return
    at = text.find(keyword)
    while at >= 0:
        if keyword == "key" and not text[max(at - 12, 0) : at].rstrip("._-").endswith(_SECRET_KEY_KINDS):
            at = text.find(keyword, at + 1)
            continue
        stop = _NAME_PART.match(text, at).end()  # type: ignore[union-attr]
        start = at - _NAME_PART.match(text[max(at - 200, 0) : at][::-1]).end()  # type: ignore[union-attr]
        if start and text[start - 1] == "\\":
            start += 5 if text[start] == "u" else 1
        if keyword == "identified":
            yield from _identified_by(text, at)
        elif _SECRET_NAME.search(text, start, stop):
            yield from _value_of(text, start, stop)
        at = text.find(keyword, stop)


def _identified_by(text: str, at: int) -> Iterator[_Span]:
    if match := _IDENTIFIED.match(text, at):
        yield from _quoted(text, match.end(), match["opening"]) if match["opening"] else [match.span("bare")]


def _value_of(text: str, start: int, stop: int) -> Iterator[_Span]:
    """The secret that follows the name at `start:stop`, if it is given one."""
    if xml := _XML_VALUE.match(text, stop):
        yield xml.span(1)
        return
    match = _ASSIGNMENT.match(text, stop)
    assert match
    closing, operator, opening = match["closing"], match["operator"], match["opening"]
    before = text[max(start - _LOOK_BACK, 0) : start]
    if closing and not before.endswith((closing[-1], "u0027")):
        return  # the name merely ends a string
    if operator == "," and not (closing and opening and _opens_pair(before)):
        return
    if text.endswith("authorization", start, stop):
        # Without a scheme it is a user's name, as in Trino's events.
        if token := _SCHEME_AND_TOKEN.match(text, match.end()):
            yield token.span(1)
    elif opening:
        is_spaced = match.start("opening") > (match.end("closing") if closing else stop)
        if operator or (is_spaced and not _is_alias(text, before, match.end())):
            yield from _quoted(text, match.end(), opening)
    elif not closing and (operator or text.startswith("--", start)):
        yield from _bare(text, start, stop, match.end(), before)


def _is_alias(text: str, before: str, at: int) -> bool:
    """In a select list, `token "t"` names a column."""
    clauses = _CLAUSE.findall(before)
    return bool(clauses) and clauses[-1] == "select" and "from" in text[at : at + _LOOK_BACK]


def _opens_pair(before: str) -> bool:
    """Whether a quoted name is the first of a pair: `.option("password", "x")` or `["a.b.password","x"]`."""
    return before.rstrip("\"'\\ ").endswith(("option(", "config(", "set(", "put(", "property(", "map(", "[[", "],["))


def _quoted(text: str, start: int, quote: str) -> Iterator[_Span]:
    """To the quote's twin. Inside JSON, its own unescaped quote ends the search, as the text was cut."""
    if quote == '"' and _AFTER_JSON_STRING.match(text, start):
        return
    at = start
    while (stop := text.find(quote, at, start + 16384)) >= 0:
        inside = text[start:stop]
        backslashes = len(inside) - len(inside.rstrip("\\"))
        at = stop + len(quote)
        if backslashes % (2 * len(quote)) if quote.endswith('"') else backslashes % 4 in (1, 2):
            continue
        if quote == "'" and text.startswith("'", at):
            at += 1
            continue
        if quote == '"' or not _leaves_json_string(inside):
            yield start, stop
            return
        break
    if bare := _BARE_VALUE.match(text, start):
        yield bare.span()


def _leaves_json_string(value: str) -> bool:
    return re.search(r'(?<!\\)(?:\\\\)*"\s*(?:,\s*["{]|[}\]])', value) is not None


def _bare(text: str, start: int, stop: int, at: int, before: str) -> Iterator[_Span]:
    """An unquoted value is a secret only where it cannot be a column: `password = u.password` stays."""
    name, between = text[start:stop], text[stop:at]
    value = _BARE_VALUE.match(text, at)
    if value is None or "\n" in between or "\\n" in between:
        return
    is_tight = between in ("=", "\\u003d")
    is_property = name.count(".") > 2 or name.startswith(("fs.", "spark.", "hive.", "javax.", "--", "-d"))
    is_set = _SET_COMMAND.search(before) is not None and not _UPDATE.search(before)
    # A connection string, a shell variable or a log line: `name=value`, after a space and outside SQL.
    is_plain = before[-1:] in ("", " ", "\n", '"') and not _SQL_CLAUSE.search(before) and len(before) < _LOOK_BACK
    if (":" not in between and is_set) or is_property or (is_tight and (is_plain or _BARE_CONTEXT.search(before))):
        yield value.span()
