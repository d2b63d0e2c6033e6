"""Runs a transport as the runner does: cursors go through JSON, and are kept chunk by chunk."""

import json
import os
import time

from collectors.model.facts import Method
from collectors.model.format import Format, Framing, NoOptions, NoState, Settings
from collectors.transports.files.transport import file_transport


def plain_format(framing=Framing.LINES, **declared):
    members = {"method": Method.LOG, "framing": framing, "decode": lambda *_: ()} | declared
    return type("Plain", (Format,), members)(Settings(), NoOptions())


class Follower:
    def __init__(self, transport):
        self.transport, self.cursors, self.chunks = transport, {}, []

    def records(self, stop_after=None):
        self.chunks = []
        for chunk in self.transport.read(dict(self.cursors)):
            self.chunks.append(chunk)
            self.commit(chunk)
            if len(self.chunks) == stop_after:
                break
        return [record for chunk in self.chunks for record in chunk.records]

    def commit(self, chunk):
        stored = self.cursors | json.loads(json.dumps(chunk.cursors))
        self.cursors = {key: value for key, value in stored.items() if value is not None}

    def texts(self, stop_after=None):
        return [record.text for record in self.records(stop_after)]

    def facts(self, format):
        return [fact for record in self.records() for fact in format.decode(record, NoState())]

    @property
    def problems(self):
        return [chunk.problem for chunk in self.chunks if chunk.problem]


def follow(path, framing=Framing.LINES, **declared):
    return Follower(file_transport(str(path), plain_format(framing, **declared)))


def append(path, data):
    with path.open("ab") as file:
        file.write(data.encode() if isinstance(data, str) else data)


def age(path, seconds=3600):
    os.utime(path, (time.time() - seconds,) * 2)
