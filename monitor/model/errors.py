"""Errors whose message is written for the user, and shown without a traceback."""


class UsageError(Exception):
    """The config or the command line is wrong."""


class StoreError(Exception):
    """The store cannot be opened or written."""
