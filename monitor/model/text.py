"""Makes users' text safe to show on a terminal, and to store."""

import re

from collectors.framing.encoding import show_marks
from collectors.model.digest import digest

# Control characters but for tab and newline, and the marks that reorder the text around them.
_ACTIVE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
# A row of a PostgreSQL index holds 2,704 bytes, which leaves room for two such texts.
MOST_KEY_BYTES = 1300
_HEAD_BYTES, _TAIL_BYTES = 1000, 250


def escape_controls(text: str) -> str:
    """Shows each such character, and each byte that did not fit its encoding, as its escape."""
    text = text if text.isascii() else show_marks(text)
    return _ACTIVE.sub(lambda match: match[0].encode("unicode_escape").decode(), text.replace("\r\n", "\n"))


def storable(text: str) -> str:
    """PostgreSQL refuses NUL, and both databases half a character, as in a file name that is not UTF-8."""
    if not text.isascii():
        text = text.encode("utf-8", "backslashreplace").decode()
    return text.replace("\0", "\ufffd")


def shortened(text: str) -> str:
    """Storable, and fit for an index: the middle of a longer text gives way to a hash of the whole."""
    text = storable(text)
    data = text.encode()
    if len(data) <= MOST_KEY_BYTES:
        return text
    head, tail = (part.decode(errors="ignore") for part in (data[:_HEAD_BYTES], data[-_TAIL_BYTES:]))
    return f"{head}…{digest(data) % 2**64:016x}…{tail}"
