"""Which commit last touched each file of a checkout."""

import os
import subprocess
import threading
from collections.abc import Collection, Generator
from contextlib import closing

UNCOMMITTED = "uncommitted"

_TIMEOUT_SECONDS = 60
_COMMIT_MARK = "\x01"


def revisions(folder: str, names: Collection[str]) -> dict[str, str]:
    """By name relative to `folder`: "1a2b3c4d5e6f", with "+uncommitted" after an edit. Empty outside git."""
    if not names:
        return {}
    # Status names files from the top of the checkout.
    place = "".join(_git(folder, "rev-parse", "--is-inside-work-tree", "--show-prefix")).split("\n")
    if place[0] != "true":
        return {}
    status = _git(folder, "status", "--porcelain", "-z", "--no-renames", "--untracked-files=no", "--", ".")
    edited = {entry[3:].removeprefix(place[1]) for entry in status}
    tracked = set(_git(folder, "ls-files", "-z")).intersection(names)
    if not tracked and not any(_git(folder, "ls-files", "-z")):
        return {}  # a folder that merely lies inside some checkout
    commits = _last_commits(folder, tracked)
    found = dict.fromkeys(names, UNCOMMITTED)
    for name, commit in commits.items():
        found[name] = f"{commit}+{UNCOMMITTED}" if name in edited else commit
    return found


def _last_commits(folder: str, names: set[str]) -> dict[str, str]:
    """Walks back through the history once, until every file has been seen."""
    commits: dict[str, str] = {}
    commit = ""
    arguments = ("-z", "--name-only", "--relative", "--no-renames", "--no-show-signature", "--format=%x01%H")
    with closing(_git(folder, "log", *arguments, "--", ".")) as entries:
        for entry in entries:
            if len(commits) == len(names):
                break
            if entry.startswith(_COMMIT_MARK):
                commit = entry[1:13]
            elif (name := entry.removeprefix("\n")) in names:
                commits.setdefault(name, commit)
    return commits


def git_command(folder: str, *arguments: str) -> list[str]:
    """The checkout is only read: git takes no lock, and its config starts no file monitor."""
    return ["git", "--no-optional-locks", "-c", "core.fsmonitor=false", "-C", folder, *arguments]


def _git(folder: str, *arguments: str) -> Generator[str, None, None]:
    """The output's NUL-separated entries. A git that is missing, fails or hangs gives none."""
    command = git_command(folder, *arguments)
    try:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    except OSError:
        return
    watchdog = threading.Timer(_TIMEOUT_SECONDS, process.kill)
    watchdog.daemon = True
    watchdog.start()
    with process:
        assert process.stdout
        try:
            rest = b""
            while block := process.stdout.read(65536):
                *entries, rest = (rest + block).split(b"\0")
                yield from map(os.fsdecode, entries)
            if rest:
                yield os.fsdecode(rest)
        finally:
            watchdog.cancel()
            process.kill()
