"""Copies a folder as it was at a git ref. The repository itself is only read."""

import os
import subprocess
from collections.abc import Callable
from pathlib import Path

from collectors.transports.files.git import git_command
from monitor.model.errors import UsageError


def copy_at(ref: str, path: Path, into: Path, wants: Callable[[str], bool]) -> Path:
    """Gives the copy of `path`, which is empty if that did not exist then."""
    folder = next(one for one in (path, *path.parents) if one.is_dir())
    if _git(folder, "rev-parse", "--is-inside-work-tree") != b"true\n":
        raise UsageError(f"{path} is not in a git checkout, so it has no {ref} to compare with")
    commit = _git(folder, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}").decode().strip()
    if not commit:
        raise UsageError(
            f'--base: "{ref}" is no commit, branch or tag of {folder}; a shallow clone must fetch it first'
        )
    files = {}
    for entry in _git(folder, "ls-tree", "-r", "-z", commit).split(b"\0")[:-1]:
        about, _, name = entry.partition(b"\t")
        mode, _, blob = about.split()
        if mode.startswith(b"100") and wants(os.fsdecode(name)) and b".." not in name.split(b"/"):
            files[into / os.fsdecode(name)] = blob
    contents, at = _git(folder, "cat-file", "--batch", given=b"\n".join(files.values())), 0
    for file in files:
        start = contents.index(b"\n", at) + 1
        end = start + int(contents[at:start].split()[2])
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(contents[start:end])
        at = end + 1
    return into / path.relative_to(folder)


def _git(folder: Path, *arguments: str, given: bytes = b"") -> bytes:
    command = git_command(str(folder), *arguments)
    try:
        return subprocess.run(command, input=given, capture_output=True, check=False).stdout
    except OSError as error:
        raise UsageError(f"git cannot be run: {error.strerror}") from None
