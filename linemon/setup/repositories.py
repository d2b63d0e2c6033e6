"""Tells the SQL that a warehouse's jobs run from the other SQL that lies about, and makes a source for each dialect."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePosixPath

from msgspec.structs import replace

from collectors.formats.sql_files.embedded import SQL_SUFFIXES
from collectors.formats.sql_files.rules import FileRule, fits
from collectors.model.facts import Sql
from collectors.sql.dialects import dialect_named
from collectors.sql.problems import Problem
from collectors.sql.text.comments import strip_comments
from collectors.sql.text.templates import unset_in_names
from linemon.setup.dialect_guess import guess_dialect, marks_in, named_by
from linemon.setup.layouts import Layout, layouts_of
from linemon.setup.survey import Sample, Survey

_FLAGS = re.IGNORECASE | re.DOTALL
_SET_UP_FOLDERS = re.compile(r"set[-_]?up|seeds?|fixtures?|tests?|testdata|examples?|backups?|dumps?", _FLAGS)
_METASTORE_DUMP = re.compile(
    r"""(?:create\s+table(?:\s+if\s+not\s+exists)?|insert\s+into|copy)\s+(?:\S+\.)?["`]?"""
    r"""(?:DBS|TBLS|SDS|COLUMNS_V2|BUCKETING_COLS)["`\s(]""",
    _FLAGS,
)
_DUMP = re.compile(r"^-- (?:MySQL|MariaDB|PostgreSQL database) dump|^PRAGMA foreign_keys=OFF;", re.MULTILINE)
_WRITES = re.compile(r"\b(?:insert|merge|update|create|replace)\b", _FLAGS)
_READS_A_TABLE = re.compile(r"""\b(?:from|join)\s+[\w`"\[${]|\busing\s+\w+\.""", _FLAGS)
_DEFINES = re.compile(r"\bcreate\b[\w\s]{0,30}\btable\b", _FLAGS)

_MAY_NAME_VARIABLE = re.compile(r'(?:from|join|into|table|view|use|exists)\s+[\w.`"-]*+[{$@:&%]')
_TOP = PurePosixPath()


def dbt_projects(found: Survey) -> set[PurePosixPath]:
    """The folders that are dbt's: its projects, and its output wherever that was copied to."""
    return {
        sample.path.parent
        for sample in found.samples
        if sample.path.name == "dbt_project.yml" or (sample.path.name == "manifest.json" and "getdbt" in sample.head)
    }


def is_metastore_dump(sample: Sample) -> bool:
    return sample.path.suffix.lower() == ".sql" and bool(_METASTORE_DUMP.search(sample.head))


def is_foreign(sample: Sample, projects: set[PurePosixPath]) -> bool:
    """Whether a `sql` source would misread it."""
    failures = sample.trials["sql"].failures
    return (
        is_metastore_dump(sample)
        or bool(_DUMP.search(sample.head))
        or not projects.isdisjoint(sample.path.parents)
        or any(failure.error == "dbt_model" for failure in failures)
    )


def set_up_folder(sample: Sample) -> PurePosixPath | None:
    return next((each for each in reversed(sample.path.parents) if _SET_UP_FOLDERS.fullmatch(each.name)), None)


def scripts_of(sample: Sample) -> list[Sql]:
    return [each.sql for each in sample.trials["sql"].observations if each.sql]


def moves_data(sample: Sample) -> bool:
    texts = (strip_comments(script.text) for script in scripts_of(sample))
    return any(_WRITES.search(text) and _READS_A_TABLE.search(text) for text in texts)


def defines_tables(sample: Sample) -> bool:
    return any(_DEFINES.search(script.text) for script in scripts_of(sample))


@dataclass
class Repository:
    """The files of one dialect. Patterns are relative to `folder`."""

    folder: PurePosixPath
    dialect: str
    files: int
    only: list[str]
    ignore: list[str]
    layouts: list[Layout]
    # These are used in tables' names, and no caller gives them a value.
    variables: list[str]


def repositories_in(found: Survey, engines: set[str]) -> Iterator[Repository]:
    projects = dbt_projects(found)
    samples = [sample for sample in found.samples if "sql" in sample.trials]
    foreign = {_project_of(each, projects) or each.path for each in samples if is_foreign(each, projects)}
    foreign |= {folder for each in samples if scripts_of(each) and (folder := set_up_folder(each))}
    own = [each for each in samples if foreign.isdisjoint((each.path, *each.path.parents))]
    jobs = {each.path for each in own if each.callers or _is_query(each) or moves_data(each)}
    folders = {each.path.parent for each in own if each.path in jobs or defines_tables(each)}
    wanted = [each for each in own if (scripts_of(each) or each.callers) and each.path.parent in folders]
    groups = _by_dialect(wanted, engines) if jobs else {}
    for dialect, places in groups.items():
        members = [sample for inside in places.values() for sample in inside]
        folder = _common(members)
        # A layout may have the names of the folders that all its files share.
        texts = {each.path: sql.text for each in members for sql in _plain_sql(each)}
        layouts = list(layouts_of(texts, dialect or "hive"))
        if not (layouts or any(each.callers or moves_data(each) for each in members)):
            continue
        while folder != _TOP and not all(_reaches(one, texts, folder) for one in layouts):
            folder = folder.parent
        is_spread = _TOP not in places and list(places) != [folder] and len(groups) > 1
        others = {place for other, theirs in groups.items() if other != dialect for place in theirs}
        reach = places if is_spread else [folder]
        only = _patterns(places, folder, samples) if is_spread else []
        ignore = _patterns([one for one in foreign | others if any(at in one.parents for at in reach)], folder, samples)
        layouts = [one._replace(rule=_below(one.rule, folder)) for one in layouts]
        yield Repository(folder, dialect, len(members), only, ignore, layouts, _unset(members, dialect or "hive"))


def _below(rule: FileRule, folder: PurePosixPath) -> FileRule:
    return replace(rule, match=re.sub(f"^/{re.escape(str(folder))}(?=/)", "", rule.match))


def _reaches(layout: Layout, paths: Iterable[PurePosixPath], folder: PurePosixPath) -> bool:
    match = _below(layout.rule, folder).match
    fitting = (path for path in paths if fits(path.as_posix(), [layout.rule.match]))
    return all(fits(path.relative_to(folder).as_posix(), [match]) for path in fitting)


def _by_dialect(samples: list[Sample], engines: set[str]) -> dict[str, dict[PurePosixPath, list[Sample]]]:
    """Gives each dialect's folders with their files. All that no folder sets apart is at the top."""
    groups: dict[str, dict[PurePosixPath, list[Sample]]] = defaultdict(lambda: defaultdict(list))
    rest, by_name = [], _by_named_folder(samples)
    around = guess_dialect([sql for sample in by_name.get(_TOP, ()) for sql in _plain_sql(sample)], ())
    own_marks = {at: marks_in([sql for one in inside for sql in _plain_sql(one)]) for at, inside in by_name.items()}
    spoken = {named_by(at.name) for at, marks in own_marks.items() if marks[named_by(at.name)]}
    for folder, inside in by_name.items():
        # A schema may be named after the system that its data comes from, as `raw_postgres` is.
        named = named_by(folder.name)
        if named and (named in spoken or not own_marks[folder][around]) and any(map(_plain_sql, inside)):
            groups[named][folder] = inside
        else:
            rest += inside
    if not rest:
        return groups
    usual = guess_dialect([sql for sample in rest for sql in scripts_of(sample)], engines)
    if len(groups) == 1 and not any(map(_plain_sql, rest)):
        usual = next(iter(groups))
    top, below = _common(rest), defaultdict(list)
    for sample in rest:
        below[top.joinpath(*sample.path.parent.relative_to(top).parts[:1])].append(sample)
    for folder, inside in below.items():
        marks = marks_in([sql for sample in inside for sql in _plain_sql(sample)] if len(below) > 1 else [])
        own, count = marks.most_common(1)[0]
        is_apart = folder != top and count > 1 and not marks[usual] and {own, usual} != {"hive", "spark"}
        groups[own if is_apart else usual][folder if is_apart else _TOP] += inside
    return groups


def _by_named_folder(samples: list[Sample]) -> dict[PurePosixPath, list[Sample]]:
    found = defaultdict(list)
    for sample in samples:
        found[next((one for one in reversed(sample.path.parents) if named_by(one.name)), _TOP)].append(sample)
    return found


def _common(samples: list[Sample]) -> PurePosixPath:
    return PurePosixPath(posixpath.commonpath([sample.path.parent for sample in samples]))


def _patterns(places: Iterable[PurePosixPath], folder: PurePosixPath, samples: list[Sample]) -> list[str]:
    files = {sample.path for sample in samples}
    inside = (place for place in places if folder in place.parents)
    return sorted(f"/{place.relative_to(folder)}" + ("" if place in files else "/**") for place in inside)


def _project_of(sample: Sample, projects: set[PurePosixPath]) -> PurePosixPath | None:
    return next((folder for folder in reversed(sample.path.parents) if folder in projects), None)


def _plain_sql(sample: Sample) -> list[Sql]:
    return scripts_of(sample) if sample.path.suffix.lower() in SQL_SUFFIXES else []


def _is_query(sample: Sample) -> bool:
    return any(_READS_A_TABLE.search(sql.text) for sql in _plain_sql(sample))


def _unset(samples: list[Sample], dialect: str) -> list[str]:
    """The most used come first."""
    given = {name: "x" for sample in samples for caller in sample.callers for name, _ in caller.variables}
    used: Counter[str] = Counter()
    for sql in (sql for sample in samples for sql in _plain_sql(sample)):
        if _MAY_NAME_VARIABLE.search(sql.text.lower()):
            with suppress(Problem):
                used.update(sorted(unset_in_names(sql.text, dialect_named(dialect), given)))
    return [name for name, _ in used.most_common() if re.fullmatch(r"[\w.]+", name)]
