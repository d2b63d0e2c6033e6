"""Small, sound inputs of each format that reads text: data/seeds.jsonl has one a line, as [place, text] pairs."""

import json
from collections import defaultdict

from collectors.framing.json_values import row_of
from collectors.model.format import Framing, Settings
from collectors.model.records import Chunk, Record
from collectors.registry import load_format
from monitor.collect.decoding import Stream
from tests.support.paths import DATA

SEEDS = defaultdict(list)
for line in (DATA / "seeds.jsonl").read_text().splitlines():
    seed = json.loads(line)
    SEEDS[seed["type"]].append(seed["records"])


def format_of(type_name):
    kind = load_format(type_name)
    return kind(Settings(kind.default_dialect), kind.options_type())


def as_read(text):
    """Half a character cannot come out of a file, other than as a JSON escape."""
    return text.encode(errors="replace").decode()


def run(format, records):
    """The facts as they would be stored, and each stored state. The state is loaded again after each record."""
    facts, states = [], [None]
    for at, (where, text) in enumerate(records, 1):
        record = Record(as_read(text), where, row_of(as_read(text)) if format.framing is Framing.ROWS else None)
        stream = Stream(format, states[-1])
        facts += [fact for fact, _ in stream.decode(Chunk(stream="", records=[record], caught_up=at == len(records)))]
        states.append(stream.stored())
    return facts, states[1:]
