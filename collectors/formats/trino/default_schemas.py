"""Works out a statement's default catalog and schema, which `system.runtime.queries` leaves out.

The table has no session id either, so a USE may belong to a connection that has long been closed. A place where
the statement's table is known to be therefore comes before the client's last USE.
"""

import re
from typing import TypeVar

from msgspec import Struct

from collectors.formats.trino.common import is_query, statement_body

# A place is a catalog and a schema.
Place = tuple[str, str]

_KEPT = 5000
_PART = r'(?:"[^"]+"|[A-Za-z_]\w*)'
_NAME = rf"({_PART}(?:\s*\.\s*{_PART}){{0,2}})"
_USE = re.compile(rf"use\s+{_NAME}", re.IGNORECASE)
_TARGET = re.compile(
    r"(?:(?:insert|merge)\s+into|delete\s+from|update|analyze"
    r"|(?:create|drop|alter|truncate|refresh)\s+(?:or\s+replace\s+)?(?:materialized\s+)?(?:table|view)"
    rf"(?:\s+if(?:\s+not)?\s+exists)?)\s+{_NAME}",
    re.IGNORECASE,
)
_READ = re.compile(rf"\b(?:from|join)\s+{_NAME}", re.IGNORECASE)

_ValueT = TypeVar("_ValueT")


class DefaultSchemas(Struct, omit_defaults=True):
    # The last place is kept for each user and client program.
    used: dict[str, Place] = {}
    # By a table's own name: where statements that named it in full have put it.
    tables: dict[str, list[Place]] = {}

    def learn(self, client: str, query: str) -> None:
        body = statement_body(query)
        if use := _USE.match(body):
            *catalog, schema = _parts(use[1])
            _remember(self.used, client, (catalog[0] if catalog else self.used.get(client, ("", ""))[0], schema))
        for name in (*_targets(body), *_READ.findall(body)):
            if len(parts := _parts(name)) == 3:
                _remember(self.tables, parts[2], sorted({*self.tables.get(parts[2], ()), (parts[0], parts[1])}))

    def of(self, client: str, query: str, configured: Place) -> Place | None:
        """Gives the statement's catalog and schema, or None if nothing tells its table's schema."""
        body = statement_body(query)
        usual = self.used.get(client, configured)
        usual = (usual[0] or configured[0], usual[1])
        names = _READ.findall(body) if is_query(query) else _targets(body)
        if not names:
            return usual
        *qualifiers, table = _parts(names[0])
        if len(qualifiers) == 2:
            return usual[0] or qualifiers[0], usual[1] or qualifiers[1]
        known = [place for place in self.tables.get(table, ()) if qualifiers in ([], [place[1]])]
        likely = [place for place in (usual, configured) if place in known] or known
        if likely and (likely[0] in (usual, configured) or len(likely) == 1):
            return likely[0]
        if qualifiers:
            return usual[0], usual[1] or qualifiers[0]
        return usual if usual[1] else None


def _targets(body: str) -> list[str]:
    target = _TARGET.match(body)
    return [target[1]] if target else []


def _parts(name: str) -> list[str]:
    return [part.strip('"').lower() for part in re.findall(_PART, name)]


def _remember(recent: dict[str, _ValueT], key: str, value: _ValueT) -> None:
    recent.pop(key, None)
    recent[key] = value
    if len(recent) > _KEPT:
        del recent[next(iter(recent))]
