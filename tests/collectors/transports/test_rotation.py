"""Logs are written, rotated and compressed at any step of a pass, and passes are killed."""

import gzip
import os
import random
import time
from collections import Counter
from contextlib import suppress

import pytest

from collectors.model.format import Framing
from collectors.model.records import SourceError
from collectors.transports.files.listing import FileListing
from collectors.transports.files.stores import Disk
from tests.support.following import append, follow

# The name of the rotated file with a given number. With None, each rotation shifts .1 to .2 and so on.
NAMES = [
    None,
    "events-{}.log",
    "events.log-17950032{:02}",
    "events.2026-11-18.{}.log",
    "events-2026-11-18T08-00-{:02}.000.log",
    "events.log_2026-11-18--08-{:02}",
    "old/events.log.{}",
    "archive/2026-11/events-{}.log",
]


class Logger:
    """Takes one small step at a time, so that a pass can meet a rotation in any state."""

    def __init__(self, folder, chance, framing):
        self.folder, self.chance, self.log = folder, chance, folder / "events.log"
        self.name = chance.choice(NAMES)
        self.copies = chance.random() < 0.4
        self.packing = chance.choice([None, "at once", "later"])
        self.header = "id,padding\n" if framing is Framing.ROWS else ""
        self.line = '{},"{}"' if self.header else '{{"id": {}, "padding": "{}"}}'
        self.padding = "x" * chance.choice([1, 1, 3000])
        self.written, self.rotated = [], []
        self.clock = time.time_ns() - 200 * 10**9
        self.is_busy = False
        self.write(self.log, self.header)
        self.steps = self.run()

    def step(self):
        next(self.steps)

    def write(self, path, data):
        path.parent.mkdir(parents=True, exist_ok=True)
        append(path, data)
        # Real steps are further apart than the ticks of a file system's clock.
        self.clock += 10**8
        os.utime(path, ns=(self.clock, self.clock))

    def run(self):
        while True:
            self.is_busy = True
            yield from self.rotate() if self.chance.random() < 0.35 else self.add_record()
            self.is_busy = False
            yield

    def add_record(self):
        record = self.line.format(len(self.written), self.padding)
        self.written.append(record)
        if not self.header and self.chance.random() < 0.3:
            self.write(self.log, record[:5])
            record = record[5:]
            yield
        self.write(self.log, f"{record}\n")

    def rotate(self):
        if self.name is None:
            for index, path in enumerate(self.rotated):
                number = len(self.rotated) - index + 1
                self.rotated[index] = path.rename(f"{self.log}.{number}{'.gz' * (path.suffix == '.gz')}")
                if self.chance.random() < 0.3:
                    yield
        target = self.folder / (self.name.format(len(self.rotated)) if self.name else "events.log.1")
        self.rotated.append(target)
        if self.copies:
            yield from self.write_slowly(target, self.log.read_bytes())
            self.log.write_bytes(b"")
        else:
            target.parent.mkdir(parents=True, exist_ok=True)
            self.log.rename(target)
            yield
        self.write(self.log, self.header)
        index = len(self.rotated) - (2 if self.packing == "later" else 1)
        if self.packing and index >= 0:
            plain = self.rotated[index]
            self.rotated[index] = plain.with_name(f"{plain.name}.gz")
            yield from self.write_slowly(self.rotated[index], gzip.compress(plain.read_bytes(), 0))
            plain.unlink()

    def write_slowly(self, path, data):
        cut = self.chance.randint(0, len(data))
        for part in (data[:cut], data[cut:]):
            self.write(path, part)
            yield


@pytest.mark.parametrize("seed", range(120))
def test_each_record_is_stored_once_whatever_happens_during_a_pass(tmp_path, monkeypatch, seed):
    chance = random.Random(seed)
    framing = chance.choice([Framing.JSON, Framing.JSON, Framing.ROWS])
    logger = Logger(tmp_path, chance, framing)
    source = follow(tmp_path / chance.choice(["events.log", "events*.log", ""]), framing, file_patterns=("*.log",))
    stored, problems, eagerness = [], [], 0

    def interfere():
        while chance.random() < eagerness:
            logger.step()

    def interfered_with(function):
        return lambda *arguments: interfere() or function(*arguments)

    def one_pass(kill_chance=0):
        with suppress(SourceError):  # The log is missing for a moment while it is rotated.
            for chunk in source.transport.read(dict(source.cursors)):
                interfere()
                if chance.random() < kill_chance:
                    return
                source.commit(chunk)
                stored.extend(record.text for record in chunk.records)
                problems.extend(filter(None, [chunk.problem]))

    monkeypatch.setattr(Disk, "stamp", interfered_with(Disk.stamp))
    monkeypatch.setattr(FileListing, "open", interfered_with(FileListing.open))
    one_pass()
    for _ in range(12):
        eagerness = chance.choice([0, 0.03, 0.1])
        for _ in range(chance.choice([0, 1, 1, 2, 8])):
            logger.step()
        logger.write(tmp_path / "other.txt", f"{logger.line.format(-1, logger.clock)}\n")
        one_pass(kill_chance=0.15)
    while logger.is_busy:
        logger.step()
    eagerness = 0
    one_pass()
    assert not problems
    assert Counter(stored) == Counter(logger.written)
