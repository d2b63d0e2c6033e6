"""Creates a SQLite store's files for their owner alone, as they hold users' SQL with its literals."""

import os
from contextlib import suppress
from pathlib import Path


def create_private(path: Path, like: Path | None = None) -> None:
    """Creates an empty file, unless there is one. It gets the mode and owner of `like`, as SQLite's side files do."""
    model = like.stat() if like else None
    try:
        handle = os.open(path.resolve(), os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600)
    except FileExistsError:
        return
    # Some file systems have no modes, and only a member may give a file to a group.
    with os.fdopen(handle, "wb"), suppress(PermissionError):
        os.fchmod(handle, model.st_mode & 0o666 if model else 0o600)
        if model:
            # A file that root makes must not shut the store's owner out.
            os.fchown(handle, model.st_uid if os.geteuid() == 0 else -1, model.st_gid)
