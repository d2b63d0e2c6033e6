"""Turns what the formats made of each file into as few sources as read them all."""

from __future__ import annotations

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from glob import escape
from pathlib import Path, PurePosixPath

from collectors.model.facts import Method, Status
from collectors.model.format import Advice, AnyFormat, TableLogFormat
from collectors.transports.database import DatabaseTransport
from collectors.transports.files.listing import matches
from collectors.transports.files.transport import file_transport
from linemon.setup import repositories
from linemon.setup.dialect_guess import guess_dialect
from linemon.setup.survey import Sample, Survey, series_of, survey
from linemon.setup.trial import try_reading
from monitor.model.words import listed

_TOP = PurePosixPath()


@dataclass
class Proposal:
    type: str
    method: Method
    # A file, folder or glob. For a database, its SQLite file.
    path: Path
    files: int
    is_database: bool = False
    # This is None if the format knows its own dialect, and empty if none could be guessed.
    dialect: str | None = None
    default_catalog: str = ""
    name: str = ""
    repository: repositories.Repository | None = None


@dataclass
class Discovery:
    sources: list[Proposal] = field(default_factory=list)
    # What was left out, and what to do about it.
    notes: list[str] = field(default_factory=list)


@dataclass
class _Claim:
    """How the files that a format would pick up stand to it."""

    wanted: list[Sample]
    # Files that a source at this folder must not read.
    unwanted: list[Sample]
    # Whether `wanted` has to be read as one, however far apart.
    inseparable: bool


def discover(folder: Path, progress: Callable[[int, int], None] = lambda done, total: None) -> Discovery:
    """Raises SourceError."""
    found = survey(folder, progress)
    proposals: list[Proposal] = []
    engines = _engines(found)
    for type_name, format in found.formats.items():
        if type_name == "sql":
            proposals += _repositories(found, engines)
            continue
        claim = _claim(found, type_name)
        for path, samples in _cover(found, claim.wanted, claim) if claim.wanted else ():
            proposal = Proposal(type_name, format.method, folder / path, len(samples))
            if type_name == "query-log":
                scripts = [each.sql for s in samples for each in s.trials[type_name].observations if each.sql]
                proposal.dialect = guess_dialect(scripts, engines)
                proposal.default_catalog = _only_catalog(found)
            proposals.append(proposal)
    proposals += [*_databases(found), *_table_logs(found)]
    proposals.sort(key=lambda proposal: (list(Method).index(proposal.method), proposal.type, -proposal.files))
    _name(proposals)
    return Discovery(proposals, [*found.notes, *_advice(found, proposals)])


def _repositories(found: Survey, engines: set[str]) -> Iterator[Proposal]:
    catalog = _only_catalog(found)
    for one in repositories.repositories_in(found, engines):
        path = found.folder / one.folder
        yield Proposal(
            "sql", Method.STATIC, path, one.files, dialect=one.dialect, default_catalog=catalog, repository=one
        )


def _best_type(found: Survey, sample: Sample, method: Method) -> str | None:
    """One file may serve two methods, as Hive's log holds its hook's lines, but each in one format only."""

    def fit(type_name: str) -> tuple[bool, bool, int]:
        trial, format = sample.trials[type_name], found.formats[type_name]
        return not trial.failures, bool(format.capability.engine), trial.findings

    able = [
        name
        for name, trial in sample.trials.items()
        if found.formats[name].method is method and trial.findings and len(trial.failures) <= trial.findings
    ]
    # A list of views looks like a log of queries.
    is_inventory = any(trial.tables for trial in sample.trials.values())
    return None if is_inventory and method is not Method.INVENTORY else max(able, key=fit, default=None)


def _claim(found: Survey, type_name: str) -> _Claim:
    format = found.formats[type_name]

    def stream(sample: Sample) -> str | None:
        return format.stream_of(str(found.folder / sample.path))

    wanted, harmless, unwanted = [], [], []
    for sample in found.samples:
        if trial := sample.trials.get(type_name):
            if _best_type(found, sample, format.method) == type_name:
                wanted.append(sample)
            elif trial.findings or trial.problems or trial.failures:
                unwanted.append(sample)
            else:
                harmless.append(sample)
        elif sample.is_code and "path" in format.transports and matches(sample.path.name, format.file_patterns):
            unwanted.append(sample)
    if format.together:
        # A file that fails alone may make sense beside the others.
        folders = {sample.path.parent for sample in wanted}
        sound = {folder for folder in folders if _reads_cleanly(found.folder / folder, format)}
        unwanted = [sample for sample in unwanted if sample.path.parent not in sound]
    streams = {stream(sample) for sample in wanted} - {None}
    companions = [each for each in harmless if each.trials[type_name].remembered and stream(each) in streams]
    copies = _other_layouts(wanted, type_name)
    wanted = _without_echoes([sample for sample in wanted if sample not in copies], type_name)
    unwanted += copies
    return _Claim(wanted + companions, unwanted, inseparable=bool(companions) or format.merges_runs)


def _other_layouts(samples: list[Sample], type_name: str) -> list[Sample]:
    """PostgreSQL can write one log in three layouts side by side, of which JSON says the most."""

    def opening(sample: Sample) -> tuple[object, ...]:
        first = next(iter(sample.trials[type_name].observations), None)
        if first and first.sql and first.connection:
            return sample.path.with_suffix(""), first.ended_at, first.sql.text
        return (sample.path,)

    best: dict[tuple[object, ...], Sample] = {}
    for sample in sorted(samples, key=lambda each: (each.path.suffix != ".json", each.path.suffix != ".csv")):
        best.setdefault(opening(sample), sample)
    return [sample for sample in samples if best[opening(sample)] is not sample]


def _without_echoes(samples: list[Sample], type_name: str) -> list[Sample]:
    """A hook that has a file of its own may write the same lines to its engine's log."""

    def runs(sample: Sample) -> set[object]:
        observations = sample.trials[type_name].observations
        return {(each.ended_at, each.writes) for each in observations if each.writes}

    def is_shared(sample: Sample) -> bool:
        return sum(bool(trial.findings) for trial in sample.trials.values()) > 1

    told = {run for sample in samples if not is_shared(sample) for run in runs(sample)}
    return [sample for sample in samples if not is_shared(sample) or told.isdisjoint(runs(sample))]


def _reads_cleanly(folder: Path, format: AnyFormat) -> bool:
    trial = try_reading(file_transport(str(folder), format), format, enough=1, most_records=1)
    return not trial.problems and not trial.failures


def _cover(found: Survey, samples: list[Sample], claim: _Claim) -> Iterator[tuple[PurePosixPath, list[Sample]]]:
    """Paths that take in these files and no unwanted one. A folder is best, as new files will appear in it."""
    folder = PurePosixPath(posixpath.commonpath([sample.path.parent for sample in samples]))
    in_the_way = [sample.path for sample in claim.unwanted if folder in sample.path.parents]
    below = defaultdict(list)
    for sample in samples:
        first, *rest = sample.path.relative_to(folder).parts
        below[first if rest else ""].append(sample)
    # To read the whole surveyed folder for two of its corners would be slow, and pick up whatever lands there.
    is_compact = folder != _TOP or claim.inseparable or len(set(map(series_of, below))) == 1
    if is_compact and not in_the_way:
        # One application's or one day's folder will have siblings.
        is_one_of_many = folder != _TOP and sum(map(str.isdigit, folder.name)) >= 6
        parent_is_clear = not any(folder.parent in each.path.parents for each in claim.unwanted)
        yield folder.parent if is_one_of_many and parent_is_clear else folder, samples
        return
    if here := below.pop("", []):
        # A glob takes whatever it matches, in any format.
        names = {each.path.relative_to(folder).parts[0] for each in found.samples if folder in each.path.parents}
        yield from _globs(folder, here, names - {sample.path.name for sample in here})
    for inside in below.values():
        yield from _cover(found, inside, claim)


def _globs(
    folder: PurePosixPath, samples: list[Sample], others: set[str]
) -> Iterator[tuple[PurePosixPath, list[Sample]]]:
    """Gives one pattern for all these files if there is one, and otherwise one for each series."""

    def is_clear(pattern: str) -> bool:
        return "*" in pattern and not any(fnmatchcase(other, pattern) for other in others)

    groups = defaultdict(list)
    for sample in samples:
        stem, log, _ = sample.path.name.partition(".log")
        # A log's rotated files come with it.
        pattern = series_of(escape(stem)) + (".log*" if log else "")
        groups[pattern if is_clear(pattern) else sample.path.name].append(sample)
    words = dict.fromkeys(word for sample in samples for word in re.findall("[a-z]{3,}", sample.path.stem))
    suffix = samples[0].path.suffix
    for pattern in (f"*{escape(suffix)}", *(f"*{word}*" for word in words)) if len(groups) > 1 else ():
        if is_clear(pattern) and all(fnmatchcase(sample.path.name, pattern) for sample in samples):
            return iter([(folder / pattern, samples)])
    return ((folder / pattern, group) for pattern, group in groups.items())


def _engines(found: Survey) -> set[str]:
    """The dialects of the engines that left records here."""
    return {
        format.default_dialect
        for name, format in found.formats.items()
        if format.capability.engine == format.default_dialect
        and any(_best_type(found, sample, format.method) == name for sample in found.samples)
    }


def _only_catalog(found: Survey) -> str:
    """Where the inventory or the server's log has one catalog, SQL that names none must mean it."""
    trials = [trial for sample in found.samples for trial in sample.trials.values()]
    catalogs = {".".join(table.name.split(".")[:-2]) for trial in trials for table in trial.tables}
    if not catalogs:
        logged = (each.sql for trial in trials for each in trial.observations if each.connection)
        # Every PostgreSQL server has a database for its administrators.
        catalogs = {sql.default_catalog for sql in logged if sql} - {"", "postgres"}
    return catalogs.pop() if len(catalogs) == 1 else ""


def _databases(found: Survey) -> Iterator[Proposal]:
    def is_in(format: AnyFormat, path: Path) -> bool:
        transport = DatabaseTransport(f"sqlite:///{path}", format)
        return bool(try_reading(transport, format, enough=1, most_records=1).findings)

    for path in (found.folder / sample.path for sample in found.samples if sample.is_sqlite):
        for name, format in found.formats.items():
            if format.method is Method.INVENTORY and format.transports == ("url",) and is_in(format, path):
                yield Proposal(name, format.method, path, 1, is_database=True)


def _table_logs(found: Survey) -> Iterator[Proposal]:
    for name, format in found.formats.items():
        if isinstance(format, TableLogFormat):
            logs = [each.path.parent for each in found.samples if format.is_log_file(each.path.as_posix())]
            tables = {log.parent for log in logs}
            if tables:
                # The folder above the schemas gives each table its two-part name, and takes in the schemas to come.
                folder = posixpath.commonpath([table.parent.parent for table in tables])
                yield Proposal(name, format.method, found.folder / folder, len(logs))


def _name(proposals: list[Proposal]) -> None:
    seen: Counter[str] = Counter()
    has_ports = sum(proposal.type == "sql" for proposal in proposals) > 1
    for proposal in proposals:
        name = f"sql-{proposal.dialect}" if has_ports and proposal.repository and proposal.dialect else proposal.type
        seen[name] += 1
        proposal.name = name if seen[name] == 1 else f"{name}-{seen[name]}"


def _advice(found: Survey, proposals: list[Proposal]) -> Iterator[str]:
    types = {proposal.type for proposal in proposals}
    skipped = set()
    for name, format in found.formats.items():
        if_silent = Advice.among(format.advice, ()).if_silent
        trials = [each.trials[name] for each in found.samples if name in each.trials]
        if if_silent and name in types and all(one.status is Status.FAILED for t in trials for one in t.observations):
            yield f"In the {name} source, {if_silent}."
    for sample in found.samples:
        if repositories.is_metastore_dump(sample) and "hive-metastore" not in types:
            yield (
                f"{sample.path} is a dump of a Hive metastore. Add a hive-metastore source with the URL of the "
                "database itself, or of one that the dump is loaded into."
            )
        if sample.path.name == "dbt_project.yml" and "dbt" not in types and "dbt_packages" not in sample.path.parts:
            yield f"{sample.path} has no manifest.json with it. Run `dbt compile` there, then init again."
        if (
            "sql" in sample.trials
            and (folder := repositories.set_up_folder(sample))
            and repositories.scripts_of(sample)
        ):
            skipped.add(f"{folder}/")
    if skipped:
        yield f"The SQL in {listed(skipped)} is left out: by its name, it sets things up or tests them."
    for proposal in proposals:
        if proposal.repository and (variables := proposal.repository.variables):
            yield f"Tables' names in {proposal.name} use {listed(variables[:12], 12)}. Fill in its `vars`."
