"""Reads a TOML file as editors save it."""

from __future__ import annotations

import tomllib
from pathlib import Path

from monitor.errors import UsageError


def read_toml(path: Path) -> dict[str, object]:
    try:
        data = path.read_bytes()
        # Windows editors add a byte order mark, or save as UTF-16.
        is_utf16 = data.startswith((b"\xff\xfe", b"\xfe\xff"))
        return tomllib.loads(data.decode("utf-16" if is_utf16 else "utf-8-sig"))
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise UsageError(f"{path}: byte {error.start} is not UTF-8; save the file as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path}: not valid TOML: {error}") from None
