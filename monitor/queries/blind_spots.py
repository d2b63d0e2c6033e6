"""Counts what repositories hold that no figure includes, as its lineage cannot be read from them."""

from msgspec import Struct
from sqlalchemy import func, select

from collectors.model.facts import BlindSpot
from monitor.queries.view import View
from monitor.store.schema import blind_spots as stored

_FIXES = {
    BlindSpot.NO_TARGET: "If such a file fills a table, name that in `[[source.files]]`.",
    BlindSpot.DATAFRAME: "Only a hook or a log can follow it.",
}


class BlindSpots(Struct):
    source: str
    kind: BlindSpot
    count: int
    example: str

    def __str__(self) -> str:
        what = self.kind if self.count == 1 else self.kind.replace("file", "files").replace("write", "writes")
        return f"{self.source} has {self.count:,} {what}, as at {self.example}. {_FIXES[self.kind]}"


def blind_spots(view: View) -> list[BlindSpots]:
    group = (stored.c.source_id, stored.c.kind)
    query = select(*group, func.count(), func.min(stored.c.place)).group_by(*group).order_by(*group)
    found = view.db.execute(query.where(stored.c.source_id.in_(view.source_names)))
    return [BlindSpots(view.source_names[id], BlindSpot(kind), count, place) for id, kind, count, place in found]
