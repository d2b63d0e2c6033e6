"""Reads a TOML file as editors save it."""

import re
import tomllib
from pathlib import Path

from monitor.model.errors import UsageError

_LINE = re.compile(r"\(at line (\d+),")
_SLIPS = (
    (r"\x00", "the line has zero bytes, as UTF-16 has; save the file as UTF-8"),
    (r"^\s*```", "remove the fence of the code block"),
    (r"[\xa0\u2000-\u200b\u202f\u3000\ufeff]", "the line has a no-break or other special space; type a plain one"),
    (r"[\u2018\u2019\u201c\u201d]", "the line has curly quotes; type straight ones"),
    (r'"[^"]*\\', "put a path that has backslashes in single quotes"),
    (r"^[\w ]+= *+(?!true|false)[^\"'\[{]*[A-Za-z/$]", 'text and durations need quotes, as in every = "5m"'),
)


def read_toml(path: Path) -> dict[str, object]:
    try:
        text = path.read_text("utf-8-sig")
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{path}: line {line} is not UTF-8; save the file as UTF-8") from None
    try:
        return tomllib.loads(text)
    except ValueError as error:
        raise UsageError(f"{path}: not valid TOML: {error}{_advice(text, str(error))}") from None
    except RecursionError:
        raise UsageError(f"{path}: not valid TOML: it is nested too deeply") from None


def _advice(text: str, error: str) -> str:
    """The line itself is not shown, as it may hold a password."""
    place = _LINE.search(error)
    line = text.split("\n")[int(place[1]) - 1] if place else ""
    return next((f"; {advice}" for pattern, advice in _SLIPS if re.search(pattern, line)), "")
