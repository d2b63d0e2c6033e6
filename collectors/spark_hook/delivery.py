"""Sends events from a thread of its own. Each waits in a spool folder until linemon has stored it."""

from __future__ import annotations

import getpass
import hashlib
import http.client
import json
import os
import tempfile
import threading
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from collectors.spark_hook.model import log

_MOST_SPOOLED = 10_000
_MOST_IN_MEMORY = 100
_REQUEST_SECONDS = 5.0
_LONGEST_RETRY = 60.0
_LINEAGE_ROUTE = "/api/v1/lineage"
# The receiver has judged the event itself, and would do the same again.
_REJECTIONS = (400, 413, 422)


class _Undelivered(Exception):
    pass


class Sender:
    def __init__(self, url: str, token: str = "", spool: str = "") -> None:
        self._url = urlsplit(url)
        if self._url.scheme not in ("http", "https") or not self._url.hostname or self._url.port == 0:
            raise ValueError("the URL must look like http://host:9750")
        self._token = token
        # A folder for each receiver, so that one job never sends another's events to the wrong place.
        receiver = hashlib.sha256(url.rstrip("/").encode()).hexdigest()[:12]
        self._folder = Path(spool or tempfile.gettempdir()) / f"linemon-{_user()}-{receiver}"
        # This process's own events by file name, with the body of those that could not be spooled.
        self._own: dict[str, bytes | None] = {}
        self._wake = threading.Event()
        self._closing = False
        self._complaint = ""
        self._thread = threading.Thread(target=self._send_until_closed, name="linemon-hook", daemon=True)
        self._thread.start()

    def send(self, run_id: str, events: list[dict[str, Any]], delay: float = 0.0) -> str:
        """The answer is for `withdraw`."""
        name = f"{int((time.time() + delay) * 1000):015d}-{run_id}.jsonl"
        body = "".join(json.dumps(event) + "\n" for event in events).encode()
        try:
            self._spool(name, body)
            self._own[name] = None
        except OSError as error:
            self._complain(f"cannot spool in {self._folder}, so events that cannot be sent are lost: {error}")
            if sum(kept is not None for kept in list(self._own.values())) < _MOST_IN_MEMORY:
                self._own[name] = body
        self._wake.set()
        return name

    def withdraw(self, name: str) -> None:
        self._own.pop(name, None)
        with suppress(OSError):
            (self._folder / name).unlink()

    def close(self, timeout: float) -> None:
        """Send all that is left, for at most this long."""
        self._closing = True
        self._wake.set()
        self._thread.join(timeout)

    def _spool(self, name: str, body: bytes) -> None:
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if len(self._spooled()) >= _MOST_SPOOLED:
            raise OSError(f"it already holds {_MOST_SPOOLED} events")
        partial = self._folder / f"{name}.partial"
        partial.write_bytes(body)
        partial.rename(self._folder / name)

    def _spooled(self) -> list[str]:
        # Anyone can make a folder of this name in /tmp.
        if hasattr(os, "getuid") and self._folder.lstat().st_uid != os.getuid():
            raise OSError("it belongs to another user")
        return [path.name for path in self._folder.glob("[0-9]" * 15 + "-*.jsonl")]

    def _send_until_closed(self) -> None:
        retry = 1.0
        while True:
            self._wake.clear()
            is_last = self._closing
            try:
                wait = self._send_due(is_last)
                retry = 1.0
            except Exception as error:
                self._complain(f"cannot send to {self._url.hostname}: {error}; events wait in {self._folder}")
                wait = retry = min(retry * 2, _LONGEST_RETRY)
            if is_last:
                return
            self._wake.wait(wait)

    def _send_due(self, is_last: bool) -> float:
        """Returns the seconds until more falls due."""
        names = set(self._own)
        with suppress(OSError):
            names.update(self._spooled())
        wait = _LONGEST_RETRY
        for name in sorted(names, key=lambda name: (name not in self._own, name)):
            early = int(name.partition("-")[0]) / 1000 - time.time()
            if early > 0 and not (is_last and name in self._own):
                wait = min(wait, early)
                continue
            for event in self._body(name).splitlines():
                self._post(event)
            self.withdraw(name)
        return wait

    def _body(self, name: str) -> bytes:
        try:
            return self._own.get(name) or (self._folder / name).read_bytes()
        except FileNotFoundError:
            return b""  # another job on this machine has sent it

    def _post(self, body: bytes) -> None:
        url = self._url
        path = url.path.rstrip("/")
        headers = {"Content-Type": "application/json"}
        if self._token:
            headers["Authorization"] = f"Bearer {self._token}"
        connect = http.client.HTTPSConnection if url.scheme == "https" else http.client.HTTPConnection
        with closing(connect(url.hostname or "", url.port, timeout=_REQUEST_SECONDS)) as connection:
            connection.request("POST", path if path.endswith(_LINEAGE_ROUTE) else path + _LINEAGE_ROUTE, body, headers)
            response = connection.getresponse()
            answer = f"HTTP {response.status} {response.read(300).decode(errors='replace')}"
        if response.status in _REJECTIONS:
            self._complain(f"an event was rejected: {answer}")
        elif response.status >= 300:
            raise _Undelivered(answer)

    def _complain(self, message: str) -> None:
        if message != self._complaint:
            log.warning("linemon hook: %s", message)
        self._complaint = message


def _user() -> str:
    return str(os.getuid()) if hasattr(os, "getuid") else getpass.getuser()
