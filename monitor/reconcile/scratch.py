"""Scratch tables, which a job makes for its own use. Lineage passes through them."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache

from msgspec.structs import replace

from collectors.model.facts import FEEDING_KINDS, Column, Kind, Lineage, Origin
from collectors.model.times import HOUR, MINUTE
from monitor.model.naming import matches
from monitor.reconcile.facts import CLOCK_SKEW, Declaration, Run
from monitor.reconcile.history import RunHistory

_TOOLS_NAMES = ("*__dbt_tmp*", "*__dbt_backup*", "*snowpark_temp_*")
_TEMPORARY_WORD = re.compile(r"(?:^|[._])(?:te?mp|scratch|stag(?:e|ing)|stg)(?:$|[._\d])", re.IGNORECASE)
_RANDOM_PART = re.compile(
    r"(?:^|_)(?:(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{8,}|1\d{9}|1\d{12}|[0-9a-f]{8}(?:_[0-9a-f]{4}){3}_[0-9a-f]{12})(?:$|_)",
    re.IGNORECASE,
)
_LONGEST_LIFE = 6 * HOUR
# A table that is made again sooner than this after a DROP was only being rebuilt.
_REBUILD = 5 * MINUTE


def is_scratch(history: RunHistory, *, is_gone: bool) -> bool:
    name = history.facts.name
    return (
        has_scratch_name(name, history.rules.names.scratch)
        or _is_short_lived(history)
        or _is_dropped_by_the_repository(history, is_gone)
    )


@lru_cache(maxsize=2**14)
def has_scratch_name(name: str, patterns: tuple[str, ...]) -> bool:
    is_random = _TEMPORARY_WORD.search(name) and _RANDOM_PART.search(name.rpartition(".")[2])
    return bool(is_random) or matches(name, _TOOLS_NAMES + patterns)


def _is_short_lived(history: RunHistory) -> bool:
    """Whether most times that it was made, it was dropped within hours and then stayed away."""
    if all(run.lineage.kind is not Kind.DROP for run in history.statements):
        return False
    short_lives: list[bool] = []
    made_at: int | None = None
    rebuilt_until = 0
    name = history.facts.name
    for run in sorted(history.statements, key=_drops_first):
        if run.lineage.target != name:
            # It was renamed away, or this is a run that it took over from another name.
            made_at = None if run.lineage.kind is Kind.RENAME and name in run.lineage.inputs else made_at
        elif run.lineage.kind is Kind.DROP and made_at is not None:
            life = run.ended_at - made_at
            short_lives.append(life <= _LONGEST_LIFE)
            made_at, rebuilt_until = None, run.ended_at + min(life, _REBUILD)
        elif run.lineage.kind in (Kind.CREATE, Kind.CTAS, Kind.VIEW, Kind.RENAME) and made_at is None:
            made_at = run.started_at
            if made_at < rebuilt_until:
                short_lives[-1] = False
    if 2 * sum(short_lives) <= len(short_lives):
        return False
    return made_at is None or not history.now.reached(made_at + _LONGEST_LIFE)


def _drops_first(run: Run) -> tuple[int, bool]:
    return run.ended_at, run.lineage.kind is not Kind.DROP


def _is_dropped_by_the_repository(history: RunHistory, is_gone: bool) -> bool:
    """Many hooks report no DROP, but a repository may. Unless the table is gone, each file that fills it must."""
    listing = history.facts.listing
    if listing and listing.gone_at is None:
        return False
    own = [d for d in history.declarations if d.lineage.target == history.facts.name]
    # A place ends in its line's number. Within one line, a DROP is taken to come first.
    own.sort(key=lambda d: (len(d.place), d.place, d.lineage.kind is not Kind.DROP))
    last = {_file_of(d): d.lineage.kind for d in own}
    filling = {_file_of(d) for d in own if d.lineage.kind in FEEDING_KINDS}
    return bool(filling) and (Kind.DROP in last.values() if is_gone else all(last[f] is Kind.DROP for f in filling))


def _file_of(declaration: Declaration) -> str:
    return declaration.place.rpartition(":")[0]


def feed_of(reader: Run, runs: Sequence[Run]) -> list[Run]:
    """Gives the writes to a scratch table that a run found in it. Those that its own source saw come first."""
    own = [run for run in runs if run.source == reader.source and run.ended_at <= reader.ended_at]
    return _since_made(own, reader) or _since_made(
        [r for r in runs if r.ended_at <= reader.ended_at + CLOCK_SKEW], reader
    )


def _since_made(runs: Sequence[Run], reader: Run) -> list[Run]:
    found: dict[tuple[str, int], Run] = {}
    for run in reversed(runs):
        if found and (run.lineage.kind in (Kind.DROP, Kind.CREATE) or reader.ended_at - run.ended_at > _LONGEST_LIFE):
            break
        if run.lineage.kind in FEEDING_KINDS:
            found.setdefault((run.source, run.lineage_id), run)
            if run.lineage.kind in (Kind.CTAS, Kind.VIEW):
                break
    return list(found.values())


def declared_feed_of(reader: Declaration, declarations: Sequence[Declaration]) -> list[Declaration]:
    """Gives the statements that fill a scratch table: those in the reader's own file, if there are any."""
    filling = [d for d in declarations if d.lineage.kind in FEEDING_KINDS and d.retired_at in (None, reader.retired_at)]
    return [d for d in filling if _file_of(d) == _file_of(reader)] or filling


def passed_through(lineage: Lineage, feeds: Mapping[str, Sequence[Lineage]]) -> Lineage:
    """Gives the lineage with what fed each scratch table in that table's place."""

    def tables(names: tuple[str, ...]) -> tuple[str, ...]:
        behind = {one for name in names for feed in feeds.get(name, ()) for one in feed.inputs}
        return tuple(sorted({*names, *behind} - feeds.keys()))

    def behind(table: str, column: str) -> set[Column] | None:
        if table not in feeds:
            return {(table, column)}
        origins = [one for feed in feeds[table] for one in feed.columns if one.column.lower() == column.lower()]
        return {one for origin in origins for one in origin.sources if one[0] not in feeds} if origins else None

    origins = []
    for origin in lineage.columns:
        found = [behind(*source) for source in origin.sources]
        if None not in found:
            origins.append(Origin(origin.column, tuple(sorted({one for each in found for one in each or ()}))))
    used = [feed for name in lineage.inputs for feed in feeds.get(name, ())]
    indirect = {one for column in lineage.indirect for one in behind(*column) or ()}
    return replace(
        lineage,
        inputs=tables(lineage.inputs),
        columns=tuple(origins),
        indirect=tuple(sorted(indirect.union(*(feed.indirect for feed in used)))),
        listed=lineage.listed and tables(lineage.listed),
        inputs_lost=lineage.inputs_lost or any(feed.inputs_lost for feed in used),
        wildcards=tuple(sorted({*lineage.wildcards, *(name for feed in used for name in feed.wildcards)})),
    )
