"""Whole numbers as logs and catalogs write them."""

import re

# Any number of this many digits fits a BIGINT column.
DIGITS = r"[0-9]{1,18}"

_WHOLE_NUMBER = re.compile(rf"\s*({DIGITS})(?:\.0)?\s*")


def whole_number(value: object) -> int | None:
    """Reads a whole number. Gives None for anything else, such as the -1 that stands for an unknown statistic."""
    if value is None:
        return None
    text = str(value)
    if len(text) < 19 and text.isascii() and text.isdecimal():
        return int(text)
    found = _WHOLE_NUMBER.fullmatch(text)
    return int(found[1]) if found else None
