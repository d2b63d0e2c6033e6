"""Errors whose message is written for the user, and shown without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class UsageError(Exception):
    """The config or the command line is wrong."""


class StoreError(Exception):
    """The store cannot be opened or written."""


def suggestion(word: str, choices: Iterable[str]) -> str:
    ordered = sorted(choices)
    close = get_close_matches(word.lower(), ordered, n=1)
    return f'did you mean "{close[0]}"?' if close else f"choose from {', '.join(ordered)}"
