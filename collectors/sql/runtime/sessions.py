"""Carries USE, SET and temporary tables from one statement of a session to the later ones."""

import re
from collections.abc import Iterable

from msgspec import Struct

from collectors.model.facts import Kind
from collectors.sql.model import Context, Script, Statement
from collectors.sql.runtime.variables import with_own_variables
from collectors.sql.text.comments import LEADING

MAX_SESSIONS = 1000
MAX_CHARACTERS = 1_000_000
MAX_SESSION_CHARACTERS = 250_000
# What a step costs in JSON besides its text.
_STEP_OVERHEAD = 100

_SETTING = re.compile(
    LEADING + r"(?:use\s+(?P<level>(?:catalog|database|role|warehouse|secondary|modules)\s)?(?P<place>.*)"
    r"|(?:re)?set\s+(?:session\s+|local\s+)?(?P<path>search_path|schema|catalog|path)\b"
    r"|(?P<verb>set|unset|reset|declare)\s+(?P<variable>[^=\n]{1,100}))",
    re.IGNORECASE | re.DOTALL,
)
_CREATES_TEMPORARY = re.compile(
    LEADING + r"create\s+(?:or\s+replace\s+)?(?:global\s+|local\s+)?(?:temp|temporary|volatile)\b",
    re.IGNORECASE | re.DOTALL,
)
_USES_VARIABLES = re.compile(r"\$[{\w]|\{\{|@\w|&\w|\b(?:identifier\s*\(|execute\s+immediate)", re.IGNORECASE)
_DEFINING = (Kind.CREATE, Kind.CTAS, Kind.VIEW, Kind.DROP)


class Step(Struct, frozen=True, omit_defaults=True):
    """A statement that later ones may depend on."""

    text: str
    # What a USE or a SET sets. Only a variable's starts with "$".
    setting: str = ""
    # The temporary objects that it changes, and those that it mentions.
    changes: tuple[str, ...] = ()
    needs: tuple[str, ...] = ()
    # Whether nothing of the objects' past is left after it, and whether they are gone.
    defines: bool = False
    drops: bool = False
    uses_variables: bool = False


class Sessions(Struct, omit_defaults=True):
    """Stored as JSON with a cursor. Past its limits, it forgets the sessions that were idle longest."""

    steps: dict[str, list[Step]] = {}
    size: int = 0

    def script(self, session: str, text: str, context: Context) -> Script:
        """`text`, with those earlier statements of its session that it depends on."""
        steps = self.steps.get(session)
        if steps:
            needed = _needed(steps, _mentioned(steps, text), bool(_USES_VARIABLES.search(text)))
            script = Script(text, context, tuple([step.text for step in needed]))
        else:
            script = Script(text, context)
        return with_own_variables(script) if context.variables else script

    def note(self, session: str, script: Script, statements: Iterable[Statement]) -> None:
        """Take in a script that ran well."""
        if not session:
            return
        steps = self.steps.pop(session, [])
        if steps:
            self.steps[session] = steps
        for statement in statements:
            if step := _step(statement, script.text, steps):
                steps = self._add(session, steps, step)

    def _add(self, session: str, before: list[Step], step: Step) -> list[Step]:
        steps = [*before, step]
        steps = _needed(steps, _alive(steps), variables=True)
        size = _size(steps)
        while size > MAX_SESSION_CHARACTERS:
            # The current schema matters to every statement, so it goes last.
            oldest = next((old for old in steps if old.setting[:1] in ("", "$")), steps[0])
            steps.remove(oldest)
            size -= _size([oldest])
        self.size += size - _size(before)
        self.steps[session] = steps
        if not steps:
            del self.steps[session]
        while self.steps and (len(self.steps) > MAX_SESSIONS or self.size > MAX_CHARACTERS):
            self.size -= _size(self.steps.pop(next(iter(self.steps))))
        return steps


def _size(steps: Iterable[Step]) -> int:
    return sum(len(step.text) + _STEP_OVERHEAD for step in steps)


def _step(statement: Statement, script: str, steps: list[Step]) -> Step | None:
    if statement.reads and not statement.writes:
        return None
    temporary = [write.lineage for write in statement.writes if write.lineage.temporary]
    if statement.writes and not temporary:
        return None
    text = script[statement.start : statement.end]
    setting = "" if temporary else _setting(text)
    changes = [lineage.target for lineage in temporary]
    if statement.error and _CREATES_TEMPORARY.match(text):
        changes += statement.error.tables
    if not setting and not changes:
        return None
    kinds = {lineage.kind for lineage in temporary}
    defines = kinds.issubset(_DEFINING) and not re.search(r"\bif\s+not\s+exists\b", text, re.IGNORECASE)
    # Naming what it defines is no use of an earlier object of that name.
    own = changes[0].rpartition(".")[2] if defines and changes else ""
    rest = re.sub(rf"\b{re.escape(own)}\b", "", text, count=1, flags=re.IGNORECASE)
    needs = tuple(sorted(_mentioned(steps, rest)))
    return Step(
        text,
        setting,
        changes=(*changes, *needs) if Kind.RENAME in kinds else tuple(changes),
        needs=() if kinds == {Kind.DROP} else needs,
        defines=defines,
        drops=kinds == {Kind.DROP},
        uses_variables=bool(_USES_VARIABLES.search(text)),
    )


def _setting(text: str) -> str:
    """What the statement sets, such that a later one that sets the same leaves no trace of it."""
    match = _SETTING.match(text)
    if not match:
        return ""
    if match["variable"]:
        return f"${match['verb']} {match['variable'].strip()}"
    if match["path"]:
        return match["path"].lower()
    return f"use {(match['level'] or '').strip().lower()} {match['place'].count('.')}"


def _mentioned(steps: list[Step], text: str) -> set[str]:
    names = {name for step in steps for name in step.changes}
    if not names:
        return names
    text = text.lower()
    # A variable may stand for any of them.
    if "${" in text or "identifier" in text:
        return names
    return {name for name in names if _has_word(text, name.rpartition(".")[2].lower())}


def _has_word(text: str, word: str) -> bool:
    first = word.partition("*")[0]
    end = r"(?!\w)" if first == word else ""
    return first in text and re.search(rf"(?<!\w){re.escape(first)}{end}", text) is not None


def _alive(steps: list[Step]) -> set[str]:
    dropped = {name: step.drops for step in steps for name in step.changes}
    return {name for name, gone in dropped.items() if not gone}


def _needed(steps: list[Step], names: set[str], variables: bool) -> list[Step]:
    """The steps that made `names` and the settings what they are now, found by walking back in time."""
    needed: list[Step] = []
    overridden: set[str] = set()
    # A drop or a rename is needed whenever what it undid is, and that is known only further back.
    for step in reversed(steps):
        if step.setting:
            if step.setting in overridden or (step.setting[0] == "$" and not variables):
                continue
        elif not step.drops and names.isdisjoint(step.changes):
            continue
        needed.append(step)
        if step.defines:
            names = names.difference(step.changes)
        names = names.union(step.needs)
        variables = variables or step.uses_variables
        if step.uses_variables or (step.changes and not step.drops):
            overridden.clear()
        if step.setting and not step.uses_variables:
            overridden.add(step.setting)
    return _without_idle_drops(reversed(needed))


def _without_idle_drops(steps: Iterable[Step]) -> list[Step]:
    kept: list[Step] = []
    existing: set[str] = set()
    for step in steps:
        if not step.drops:
            existing.update(step.changes)
        elif existing.isdisjoint(step.changes):
            continue
        else:
            existing.difference_update(step.changes)
        kept.append(step)
    return kept
