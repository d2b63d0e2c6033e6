"""Replaces only a secret's own characters, never the quotes round it, so SQL and JSON keep their shape."""

from __future__ import annotations

import json
import re

from collectors.secrets.names import is_secret_name
from collectors.secrets.quoting import Number
from collectors.secrets.spans import SCHEME_AND_TOKEN, may_hold_secret, secret_spans

MASK = "***"
_NUMBER_MASK = "000"

_LONGEST_SECRET = 4096
# Values that say where a secret is, or that there is none.
_NO_SECRET = re.compile(r"\$\{[^}]*\}?|\{\{.*|\*+|true|false|null|none|\?|%s", re.DOTALL)
_JSON_START = re.compile(r'\A\s*\[|\{\s*"')
_JSON_STRING = re.compile(r'"(?>[^"\\]++|\\.)*+"')
_HELD_LINES = re.compile(rf'lines":(\[{_JSON_STRING.pattern}(?>,{_JSON_STRING.pattern})*+\])')
# What comes before the password in one word of a command: `-px`, or `user:x`.
_LOGIN_IN_LIST = re.compile(r"-p|[\w.@-]+:(?!/)")
# A pair that begins so is a table and its column, and no property and its value.
_LIKE_A_TABLE = re.compile(r"\w+\.\w*(?:token|secret|credentials?|pass|auth|hash)")


def mask(text: str) -> str:
    """`text` with each secret replaced by `MASK`. Masking twice changes nothing."""
    lower = text.lower()
    if len(lower) != len(text):
        lower = text.encode("ascii", "replace").decode().lower()
    spans = [span for span in secret_spans(lower) if not _NO_SECRET.fullmatch(lower, *span)]
    if not spans:
        return text
    if (opening := _JSON_START.search(text)) and _is_json(text[opening.start() :]):
        starts = {start - opening.start() for start, _ in spans}
        return mask(text[: opening.start()]) + _mask_json(text[opening.start() :], starts)
    pieces: list[str] = []
    at = 0
    for span in sorted(spans, key=lambda span: (span[0], -span[1])):
        start, stop = span
        if at <= start < stop:
            pieces += text[at:start], _NUMBER_MASK if isinstance(span, Number) else MASK
            at = stop
    return "".join(pieces) + text[at:]


def mask_state(state: str) -> str:
    """A decoder's state as compact JSON, in which a field named `...lines` holds one text."""

    def as_one_text(held: re.Match[str]) -> str:
        text = "\n".join(json.loads(held[1]))
        return held[0] if (masked := mask(text)) == text else 'lines":' + json.dumps(masked.split("\n"))

    return mask(_HELD_LINES.sub(as_one_text, state) if may_hold_secret(state) else state)


def excerpt(text: str, length: int) -> str:
    """The start of a text. Masking must come first, as a secret that is cut in two is not recognised."""
    return mask(text[: length + _LONGEST_SECRET])[:length]


def mask_named(name: str, value: str) -> str:
    """The value of a property or a variable, which its name may give away as a secret."""
    name = name.lower()
    if not is_secret_name(name):
        return mask(value)
    if name.endswith("authorization"):
        token = SCHEME_AND_TOKEN.match(value.lower())
        return value[: token.start(1)] + MASK if token else value
    return MASK if value and not _NO_SECRET.fullmatch(value.lower()) else value


def _is_json(text: str) -> bool:
    try:
        json.loads(text, parse_int=len)
    except (ValueError, RecursionError):
        return False
    return True


def _mask_json(text: str, starts: set[int]) -> str:
    """String by string, so that no quote of the document's own is taken for a secret's.

    `starts` has where the secrets of the whole text begin. It finds those that another string gives away, as in
    `["--password", "x"]` and `{"value": "x", "name": "DB_PASSWORD"}`.
    """
    pieces: list[str] = []
    at, name, may_be_pair = 0, "", False
    for token in _JSON_STRING.finditer(text):
        gap = "".join(text[at : token.start()].split())
        value = json.loads(token[0])
        is_value = (gap == "," and name.startswith("-")) or (gap == ":" and name.lower().endswith("value"))
        if is_value and value and token.start() + 1 in starts:
            masked = MASK
        elif gap == "," and (login := _LOGIN_IN_LIST.match(value)) and token.start() + 1 + login.end() in starts:
            masked = login[0] + MASK
        else:
            masked = mask_named(name if gap == ":" or (gap == "," and may_be_pair) else "", value)
        pieces += text[at : token.start()], token[0] if masked == value else json.dumps(masked)
        at, name = token.end(), masked
        may_be_pair = gap.endswith(("[[", "],[")) and not _LIKE_A_TABLE.fullmatch(name)
    return "".join(pieces) + text[at:]
