"""Tells, without parsing, which texts must have the same lineage.

One regular expression cuts a text into code and the tokens between: literals, quoted names and comments.
The code alone decides each token's part, so that is worked out once, as a `Layout`. A literal is left out
of the key only where it is plainly a value. Where the scan itself is in doubt, the whole text is the key.
"""

from __future__ import annotations

import re
from array import array
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from collectors.model.digest import digest
from collectors.model.name_dates import without_dates
from collectors.sql.dialects import Dialect, dialect_named

# These list dialects by their family.
_NO_ESCAPE = ("postgres", "trino", "flink")
_NO_DOUBLED_QUOTE = ("hive", "spark", "flink", "bigquery")

# `\w` alone lacks the combining marks that words in Hindi, Thai or decomposed Latin hold.
LETTERS = r"\w\u0300-\u167f\u1681-\u1fff\u3099\u309a"

_INK = re.compile(r"[^\n]")
_UNIT = re.compile(r"\w+|\S")


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# In any other statement, such as SET or EXECUTE, even white space and comments may carry meaning.
_PLAIN_VERBS = _words(
    "( select with from insert replace merge update delete values create alter drop load truncate analyze cache explain"
)
_QUERY_STARTS = _words("select merge update delete values")
_VALUE_CLAUSES = _words("select where on having qualify when set values limit offset")
_OTHER_CLAUSES = _words(
    "from join using into insert lateral by partition location options tblproperties pivot unpivot "
    "row reduce for begin execute call declare"
)
# Their literal arguments name tables or columns, or say how many there are.
_NAMING_CALLS = _words(
    "identifier pivot unpivot columns stack named_struct from_json from_csv from_xml transform inline "
    "inline_outer json_tuple parse_url_tuple dblink crosstab external_query"
)
_COMPARISONS = _words("= < > like between")
_BEFORE_A_NAME = _words("as : . $ @ & [ ilike")
_BEFORE_A_VALUE = _words("when then else and or like rlike between date timestamp interval")
_TIGHT = _words("( ) , ;")
_FOLLOWED = _TIGHT | _QUERY_STARTS | _VALUE_CLAUSES | _OTHER_CLAUSES


@lru_cache(maxsize=64)
def _scanner(name: str | Dialect) -> re.Pattern[str]:
    """Every token starts with one of a few characters, which lets the search skip quickly to the next."""
    dialect = dialect_named(name) if isinstance(name, str) else name
    known = [
        r"(?<=[0-9])[0-9]*+(?>\.[0-9]++)?+(?![\w.$])",
        *(_quoted(quote, dialect) for quote in "'\""),
        r"(?<=-)-[^\n\r]*+(?=\r*\n)",
        r"(?<=/)\*(?>[^*/]++|\*(?!/)|/(?!\*))*+\*/",
        r"(?<=`)[^`\\]*+`",
        r"(?<=\$)(?<!\w\$)\$.*?\$\$",
    ]
    if "#" in dialect.line_comments:
        known.append(r"(?<=#)[^\n\r]*+(?=\r*\n)")
    if "//" in dialect.line_comments:
        known.append(r"(?<=/)(?<![\w:/]/)/[^\n\r]*+(?=\r*\n)")
    if dialect.family == "tsql":
        known.append(r"(?<=\[)[^\]]*+\]")
    # What is left open, nested or oddly escaped swallows the rest, and so marks the scan as in doubt.
    doubtful = r"""(?:(?<=['"`])|(?<=/)\*|(?<=-)-|(?<=\$)(?<!\w\$)(?:[A-Za-z_]\w*+)?\$).*"""
    # Most candidates are digits inside names, so those are turned away first.
    return re.compile(rf"""([-0-9'"`/$#\[](?<![{LETTERS}.$][0-9])(?:{"|".join(known)}|{doubtful}))""", re.DOTALL)


def _quoted(quote: str, dialect: Dialect) -> str:
    doubled = "" if dialect.family in _NO_DOUBLED_QUOTE else f"|{quote}{quote}"
    # Ends at the same place whether or not a backslash escapes, as after a prefix such as r or E.
    forms = [rf"(?>[^{quote}\\]++|\\[^{quote}]{doubled})*+{quote}"]
    if dialect.backslash_escapes and (quote == "'" or dialect.double_quoted_strings):
        forms.append(rf"(?<!\w{quote})(?>[^{quote}\\]++|\\.{doubled})*+{quote}")
    elif dialect.family in _NO_ESCAPE and not dialect.backslash_escapes:
        forms.append(rf"(?<!\w{quote})(?>[^{quote}]++{doubled})*+{quote}")
    single = "|".join(forms)
    if dialect.family == "bigquery":
        return rf"(?<={quote})(?:{quote * 2}[^\\]*?{quote * 3}|(?!{quote * 2})(?:{single}))"
    return f"(?<={quote})(?:{single})"


_KINDS = bytes.maketrans(b"123456789/#", b"000000000--")


def cut(text: str, dialect: str) -> tuple[list[str], tuple[str, bytes, str]]:
    """The text's parts, code at even places and tokens at odd, and what decides its layout."""
    parts = _scanner(dialect).split(text + "\n")
    if "/*+" in text:
        firsts = ["+" if token.startswith("/*+") else token[0] for token in parts[1::2]]
    else:
        firsts = [token[0] for token in parts[1::2]]
    return parts, (dialect, "".join(firsts).encode().translate(_KINDS), "\0".join(parts[::2]))


def without_comments(text: str, dialect: Dialect) -> str:
    """Blanks out comments, and keeps the text's length.

    Like `without_strings`, it hides what may differ between texts of one fingerprint.
    """
    return _with_tokens(text, dialect, lambda token: _INK.sub(" ", token) if token[0] in "-/#" else token)


def without_strings(text: str, dialect: Dialect) -> str:
    quotes = "'\"" if dialect.double_quoted_strings else "'"
    return _with_tokens(text, dialect, lambda token: "''" if token[0] in quotes else token)


def _with_tokens(text: str, dialect: Dialect, change: Callable[[str], str]) -> str:
    parts = _scanner(dialect).split(text + "\n")
    # A last token that is in doubt may hide code, and makes the whole text the key.
    stop = len(parts) if parts[-1] else len(parts) - 2
    parts[1:stop:2] = map(change, parts[1:stop:2])
    return "".join(parts)[:-1]


class Slot(NamedTuple):
    """The value in `PARTITION (key = value)`."""

    part: int
    key: str


@dataclass(frozen=True, slots=True)
class Layout:
    """What all texts with the same code between their tokens share."""

    # This is a digest of the code that is blind to comments, spacing and the length of lists of values.
    shape: int
    # Blind also to letter case, dates and closing semicolons.
    job_shape: int
    # The parts that belong in the key.
    kept: tuple[int, ...]
    slots: tuple[Slot, ...]
    # These give where each unit (a word, sign or token) starts. Texts of one shape have the same units.
    unit_parts: Sequence[int]
    unit_offsets: Sequence[int]


def lay_out(parts: list[str], dialect: str) -> Layout:
    reader = _Reader(parts, '"' if dialect_named(dialect).double_quoted_strings else "'")
    spaced = False
    for part in range(len(parts)):
        spaced = reader.read_token(part, spaced) if part % 2 else reader.read_code(part, spaced)
    words = [word for word in reader.words if word != ";"]
    return Layout(
        digest("".join(reader.shape)),
        digest(without_dates(" ".join(words))),
        tuple(reader.kept),
        tuple(reader.slots),
        reader.unit_parts,
        reader.unit_offsets,
    )


def _is_comment(token: str) -> bool:
    return token[0] in "-/#" and not token.startswith("/*+")


@dataclass(slots=True)
class _Level:
    """A statement, or one pair of brackets in it."""

    opener: str = ""
    clause: str = ""
    naming: bool = False
    in_query: bool = False


@dataclass
class _Reader:
    parts: list[str]
    other_string_quote: str
    shape: list[str] = field(default_factory=list)
    words: list[str] = field(default_factory=list)
    kept: list[int] = field(default_factory=list)
    slots: list[Slot] = field(default_factory=list)
    unit_parts: array[int] = field(default_factory=lambda: array("I"))
    unit_offsets: array[int] = field(default_factory=lambda: array("I"))
    levels: list[_Level] = field(default_factory=lambda: [_Level()])
    verb: str = ""

    def read_token(self, part: int, spaced: bool) -> bool:
        """Takes whether white space comes before the part, and gives whether it ends with some."""
        token = self.parts[part]
        if _is_comment(token):
            if self.verb and self.verb not in _PLAIN_VERBS:
                self.kept.append(part)
                self.shape.append("\0-")
            return True
        before = self.words[-1] if self.words else ";"
        if word := self._token(token, part, before, spaced):
            self.verb = self.verb or word
            if self.verb not in _PLAIN_VERBS and before != ";":
                self.shape.append(self._space_before(part, 0))
            elif spaced and before not in _TIGHT:
                self.shape.append(" ")
            self.shape.append(word)
            self.words.append(word)
            self.unit_parts.append(part)
            self.unit_offsets.append(0)
        return False

    def read_code(self, part: int, spaced: bool) -> bool:
        """This is one plain loop, as each word of each new statement comes through here."""
        code, shape, words, offsets = self.parts[part], self.shape, self.words, self.unit_offsets
        before, end, count = words[-1] if words else ";", 0, len(words)
        for match in _UNIT.finditer(code):
            text, start = match[0], match.start()
            word = text.lower()
            verb = self.verb = self.verb or word
            if verb not in _PLAIN_VERBS and before != ";":
                shape.append(self._space_before(part, start))
            elif (spaced or start > end) and before not in _TIGHT and word not in _TIGHT:
                shape.append(" ")
            if word in _FOLLOWED:
                self._follow(word, before)
            shape.append(text)
            words.append(word)
            offsets.append(start)
            before, spaced, end = word, False, start + len(text)
        self.unit_parts.extend([part] * (len(words) - count))
        return spaced or end < len(code)

    def _space_before(self, part: int, offset: int) -> str:
        code, end = (self.parts[part - 1], len(self.parts[part - 1])) if part % 2 else (self.parts[part], offset)
        start = end
        while start and code[start - 1].isspace():
            start -= 1
        return code[start:end]

    def _follow(self, word: str, before: str) -> None:
        level = self.levels[-1]
        if word == "(":
            naming = level.naming or before in _NAMING_CALLS
            self.levels.append(_Level(before, level.clause, naming, level.in_query))
        elif word == ")":
            if len(self.levels) > 1:
                self.levels.pop()
        elif word == ";":
            self.levels, self.verb = [_Level()], ""
        elif word == ",":
            if level.clause == "on" and level.opener in ("", "from", "join"):
                level.clause = "from"
        elif before != ".":
            level.in_query = level.in_query or word in _QUERY_STARTS
            if word in _OTHER_CLAUSES:
                level.clause = word
            elif word in _VALUE_CLAUSES and (level.in_query or self.verb == "from"):
                level.clause = word
                if word == "select":
                    level.opener = ""

    def _token(self, token: str, part: int, before: str, spaced: bool) -> str:
        """What stands for the token in the shape: nothing, if it only lengthens a list of values."""
        kind = "0" if token[0].isdigit() else token[0]
        level = self.levels[-1]
        prefixed = not spaced and len(before) <= 2 and before.isalpha()
        literal = kind in ("0", "'", self.other_string_quote) and not prefixed
        if literal and self.verb in _PLAIN_VERBS and not level.naming:
            if level.opener == "partition" and (key := self._partition_key(part)):
                self.slots.append(Slot(part, key))
                return f"\0={kind}"
            if self._is_value(level, before) and not (kind != "0" and self._may_be_alias(part, level, before)):
                word = f"\0?{kind}"
                if level.opener == "in" and self.words[-2:] == [word, ","] and self._ends_item(part):
                    for stack in (self.shape, self.words, self.unit_parts, self.unit_offsets):
                        stack.pop()
                    return ""
                return word
        self.kept.append(part)
        return "\0!"

    def _is_value(self, level: _Level, before: str) -> bool:
        if level.clause == "by":
            return before in _COMPARISONS
        return level.clause in _VALUE_CLAUSES and before not in _BEFORE_A_NAME

    def _may_be_alias(self, part: int, level: _Level, before: str) -> bool:
        """Some engines take `x 'name'` and `'name' = x`."""
        if level.clause not in ("select", "when"):
            return False
        if before in ("select", "distinct", ","):
            return self.parts[part + 1].lstrip().startswith("=")
        return before not in _BEFORE_A_VALUE and (before[0] in ")]\0_" or before[0].isalnum())

    def _ends_item(self, part: int) -> bool:
        return self.parts[part + 1].lstrip()[:1] in (",", ")")

    def _partition_key(self, part: int) -> str:
        count = len(self.words) - (self.words[-1] in ("date", "timestamp"))
        if count < 3 or self.words[count - 1] != "=" or self.words[count - 3] not in ("(", ","):
            return ""
        if not self._ends_item(part):
            return ""
        key = self.words[count - 2]
        return self.parts[self.unit_parts[count - 2]][1:-1].lower() if key == "\0!" else key
