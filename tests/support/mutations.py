"""Seeded changes to a record: to its characters, or to the values of the JSON that it ends in."""

import json
import re

ODD_TEXTS = [
    *("", " ", "\0", "\n", "\r", "\t", "\\", "\ud83d", "\ufeff", "\x1f", "İ", "²", "٣", "表", "*", "%", "${x}", "{{"),
    *"'\"`()[]{}<>.,;:=/#@-$",
    *("null", "0", "-1", "1e999", "9" * 20, "9" * 5000, "://", "://[", "..", "/*", "--"),
    *("0001-01-01T00:00:00+23:00", "9999-12-31 23:59:59", "2026-02-30 25:61:61"),
]
ODD_VALUES = [None, True, 0, -1, 1.5, 2**31, 2**63, 2**64, -(2**63) - 1, 1e300, [], {}, [None], [[]], [{}], {"": None}]

_PIECE = re.compile(r"\d+|\w+|\s+|.", re.DOTALL)


def mutated(text, random):
    start = text.find("{")
    if start >= 0 and random.random() < 0.8:
        try:
            value = json.loads(text[start:])
        except (ValueError, RecursionError):
            pass
        else:
            return text[:start] + json.dumps(mutated_value(value, random), separators=(",", ":"))
    return mutated_text(text, random)


def mutated_text(text, random):
    pieces = _PIECE.findall(text) or [""]
    for _ in range(random.choice((1, 1, 1, 2, 4))):
        at, other = random.randrange(len(pieces)), random.randrange(len(pieces))
        stop = at + random.choice((1, 1, 1, 2, 6, len(pieces)))
        match random.randrange(6):
            case 0:
                pieces[at:stop] = [""]
            case 1:
                pieces[at] = random.choice(ODD_TEXTS)
            case 2:
                pieces.insert(at, random.choice(ODD_TEXTS))
            case 3:
                pieces[at:at] = pieces[other : other + random.randint(1, 8)]
            case 4:
                pieces[at] = pieces[other]
            case 5:
                numbers = [index for index, piece in enumerate(pieces) if piece.isdecimal()] or [at]
                pieces[random.choice(numbers)] = random.choice(("0", "1", "99", "9" * 20, "9" * 5000))
    return "".join(pieces)


def mutated_value(document, random):
    holder = [document]
    places = list(_places(holder))
    for _ in range(random.choice((1, 1, 2, 3))):
        parent, key = random.choice(places)
        value, chance = _at(parent, key), random.random()
        if isinstance(value, str) and chance < 0.5:
            value = mutated(value, random)
        elif chance < 0.6:
            # A copy of another part makes duplicates, and ids that refer to one another.
            value = json.loads(json.dumps(_at(*random.choice(places))))
        else:
            value = json.loads(json.dumps(random.choice(ODD_VALUES if chance < 0.9 else ODD_TEXTS)))
        parent[key] = value
        if isinstance(parent, dict) and random.random() < 0.15:
            del parent[key]
    return holder[0]


def _at(parent, key):
    return parent.get(key) if isinstance(parent, dict) else parent[key]


def _places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from _places(value[key])
