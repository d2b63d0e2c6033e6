"""Lists the files under a folder, and asks each format what it makes of them."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from collectors.formats.sql_files.repository import SqlRepository, scripts_in
from collectors.framing.compression import UnreadableError
from collectors.framing.content import Content, has_zeros_between_letters, is_binary
from collectors.framing.encoding import misfit_message
from collectors.model.facts import Failure, Observation
from collectors.model.format import AnyFormat, Framing, Settings
from collectors.model.records import Caller, Record, SourceError
from collectors.registry import installed_formats, load_format
from collectors.transports.files.listing import FileListing, matches
from collectors.transports.files.rotation import live_name, unpacked
from collectors.transports.files.stores import cause_of
from collectors.transports.files.transport import file_transport
from collectors.transports.files.whole_files import is_vendored
from linemon.setup.trial import Trial, try_reading

# If files' paths differ only in their numbers, this many are tried for all.
_TRIED_OF_A_SERIES = 8
_MOST_RECORDS = 20_000
_NUMBERS = re.compile(r"[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}|\d+")
_DBT_CACHES = (".msgpack", ".gpickle")
_PROSE = (".md", ".rst", ".yaml", ".yml", ".toml", ".html", ".png", ".jpg", ".svg", ".js", ".java", ".scala", ".ipynb")
_MOST_CODE = 500_000
_FIRST_KEY = re.compile(rb'\A[\s\[]*\{\s*"(\w+)"')
_SQLITE = b"SQLite format 3\0"


@dataclass
class Sample:
    """A file, with the trial of each format that would pick it up in a folder."""

    # Relative to the folder that is surveyed.
    path: PurePosixPath
    head: str = ""
    is_sqlite: bool = False
    is_code: bool = False
    callers: list[Caller] = field(default_factory=list)
    trials: dict[str, Trial] = field(default_factory=dict)


@dataclass
class Survey:
    folder: Path
    formats: dict[str, AnyFormat] = field(default_factory=dict)
    samples: list[Sample] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def series_of(path: PurePosixPath | str) -> str:
    return _NUMBERS.sub("*", str(path))


def survey(folder: Path, progress: Callable[[int, int], None]) -> Survey:
    """Raises SourceError."""
    found = Survey(folder)
    for name in installed_formats():
        try:
            format_type = load_format(name)
            format = format_type(Settings(dialect=format_type.default_dialect), format_type.options_type())
        except SourceError as error:
            found.notes.append(str(error))
        except (TypeError, ValueError):
            continue  # it cannot work without options, which only the user knows
        else:
            found.formats[name] = format
    listing = FileListing(str(folder), lambda _: True, is_vendored)
    found.notes += listing.unreadable.values()
    series = defaultdict(list)
    for file in sorted(listing.files, key=lambda file: file.stamp.modified_ns):
        path = PurePosixPath(file.name)
        if path.suffix.lower() in _PROSE or matches(path.name, SqlRepository.file_patterns):
            found.samples.append(_code_sample(found, path))
        else:
            series[series_of(file.name)].append(path)
    barren: dict[tuple[bytes, ...], list[Sample]] = defaultdict(list)
    for done, paths in enumerate(series.values(), 1):
        step = -(-len(paths) // _TRIED_OF_A_SERIES)
        tried = {path: _sample_by_shape(found, path, barren) for path in paths[::-step]}
        likeness = max(tried.values(), key=lambda sample: sum(trial.findings for trial in sample.trials.values()))
        found.samples += [tried.get(path) or Sample(path, trials=likeness.trials) for path in paths]
        progress(done, len(series))
    found.samples.sort(key=lambda sample: sample.path)
    return found


def _code_sample(found: Survey, path: PurePosixPath) -> Sample:
    """A repository has thousands of such files, and no other format reads them, so they take a short way."""
    if path.suffix.lower() in _PROSE:
        return Sample(path, is_code=True)
    try:
        with (found.folder / path).open(encoding="utf-8-sig") as file:
            text = file.read(_MOST_CODE)
    except (OSError, UnicodeError):
        return _sample(found, path)
    facts = list(scripts_in(path.name, text))
    trial = Trial(
        observations=[fact for fact in facts if isinstance(fact, Observation)],
        failures=[fact for fact in facts if isinstance(fact, Failure)],
    )
    callers = list(found.formats["sql"].callers_in(Record(text, path.name)))
    return Sample(path, text[:4096], is_code=True, callers=callers, trials={"sql": trial})


def _sample_by_shape(found: Survey, path: PurePosixPath, barren: dict[tuple[bytes, ...], list[Sample]]) -> Sample:
    """A repository may hold thousands of JSON files that begin with one key, and that no format reads."""
    keys: tuple[bytes, ...] = ()
    with suppress(OSError), (found.folder / path).open("rb") as file:
        keys = tuple(_FIRST_KEY.findall(file.read(200))) if path.suffix == ".json" else ()
    if keys and len(barren[keys]) >= _TRIED_OF_A_SERIES:
        return Sample(path, trials=barren[keys][-1].trials)
    sample = _sample(found, path)
    if not any(trial.findings for trial in sample.trials.values()):
        barren[keys].append(sample)
    return sample


def _sample(found: Survey, path: PurePosixPath) -> Sample:
    sample = Sample(path)
    file = found.folder / path
    readers = list(_readers(found, path.name))
    try:
        with file.open("rb") as raw:
            sample.is_sqlite = raw.read(len(_SQLITE)) == _SQLITE
            raw.seek(0)
            content = Content(raw)
    except (OSError, UnreadableError) as error:
        if isinstance(error, OSError):
            found.notes.append(f"{path} cannot be read: {cause_of(error)}")
        sample.trials = {name: Trial(problems=[cause_of(error)]) for name, _ in readers}
        return sample
    text = "" if is_binary(content.head) else content.head_text
    if (
        readers
        and path.suffix not in _DBT_CACHES
        and (has_zeros_between_letters(content.head) or (text and not content.head_fits))
    ):
        found.notes.append(f"{path}: {misfit_message(content.encoding)}")
    sample.head = text[:4096]
    for name, format in readers:
        if text.strip() and (reason := _rejection(format, text)):
            sample.trials[name] = Trial(problems=[reason])
        else:
            transport = file_transport(str(file), format)
            sample.trials[name] = try_reading(transport, format, enough=1, most_records=_MOST_RECORDS)
    return sample


def _rejection(format: AnyFormat, head: str) -> str | None:
    try:
        return format.reject(head)
    except Exception as error:  # no decoder was written with every other sort of file in mind
        return str(error) or type(error).__name__


def _readers(found: Survey, name: str) -> Iterator[tuple[str, AnyFormat]]:
    for type_name, format in found.formats.items():
        forms = (name,) if format.framing is Framing.WHOLE else (name, unpacked(name), live_name(name))
        if "path" in format.transports and any(matches(form, format.file_patterns) for form in forms):
            yield type_name, format
