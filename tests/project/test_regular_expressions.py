"""Before Python 3.11.5, `(?:...)*+` keeps what its last, failed turn consumed. `(?>...)*+` does not."""

import importlib
import pkgutil
import re
from re import _parser

from collectors.sql.dialects import dialect_named
from collectors.sql.text import fingerprint, splitter

_ONE_CHARACTER = (_parser.IN, _parser.ANY, _parser.LITERAL, _parser.NOT_LITERAL)


def is_risky(node):
    match node:
        case (_parser.POSSESSIVE_REPEAT, (_, _, body)):
            is_safe = len(body) == 1 and body[0][0] in (_parser.ATOMIC_GROUP, *_ONE_CHARACTER)
            return not is_safe or is_risky(body)
        case list() | tuple() | _parser.SubPattern():
            return any(map(is_risky, node))
    return False


def patterns():
    for package in ("collectors", "monitor"):
        for found in pkgutil.walk_packages(importlib.import_module(package).__path__, f"{package}."):
            if ".migrations." not in found.name:
                values = vars(importlib.import_module(found.name)).values()
                yield from (value for value in values if isinstance(value, re.Pattern))
    for dialect in map(dialect_named, ("hive", "spark", "trino", "bigquery", "snowflake", "postgres")):
        yield splitter._landmarks(dialect)
        yield fingerprint._scanner(dialect)


def test_the_check_tells_the_two_forms_apart():
    assert [is_risky(_parser.parse(pattern)) for pattern in ("x|(a(?:bc)*+)", "(?>bc)*+", "[bc]++")] == [
        True,
        False,
        False,
    ]


def test_every_possessively_repeated_group_is_atomic():
    assert [own.pattern for own in patterns() if is_risky(_parser.parse(own.pattern, own.flags))] == []
