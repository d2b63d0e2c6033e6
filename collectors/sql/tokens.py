"""A cursor over one statement's tokens.

sqlglot parses only queries and expressions. What surrounds them is read with this cursor, so that a
storage option or a scripting keyword that sqlglot does not know costs no lineage.
"""

from __future__ import annotations

import logging
import re
import warnings
from collections.abc import Container, Iterator
from functools import cache
from itertools import pairwise

import sqlglot
from sqlglot.errors import TokenError
from sqlglot.tokenizer_core import Token, TokenType
from sqlglot.tokens import Tokenizer

from collectors.sql.dialects import Dialect
from collectors.sql.problems import MAX_NESTING, Problem, too_deep
from collectors.sql.text.fingerprint import LETTERS, without_comments
from collectors.sql.text.splitter import quoted

# What sqlglot would log is reported as a statement's error instead.
logging.getLogger("sqlglot").setLevel(logging.CRITICAL)
# sqlglot compiles a query's regular expressions as Python's, which warns of classes such as `[[:alpha:]]`.
warnings.filterwarnings("ignore", "Possible (nested set|set )", FutureWarning)

# The words that stand for a string and for a quoted name.
STRING = "'"
QUOTED = '"'
# A name's part, and whether it was quoted.
Part = tuple[str, bool]

_WORDS = {kind: STRING for kind in TokenType if kind.name.endswith("_STRING")} | {
    TokenType.STRING: STRING,
    TokenType.IDENTIFIER: QUOTED,
}
_OPENERS = frozenset({"(", "[", "{", "CASE"})
_CLOSERS = frozenset({")", "]", "}"})
_PREFIXES = frozenset({"NOT", "-", "+", "~", "!", "INTERVAL"})
_DEEPENING = _OPENERS | _PREFIXES | {"<"}
_NESTING = _OPENERS | _CLOSERS | {"END"}
_NESTED_TYPES = frozenset({"ARRAY", "MAP", "STRUCT", "ROW", "UNIONTYPE", "MULTISET"})
_PART = re.compile(rf'`((?:[^`]|``)*)`|"((?:[^"]|"")*)"|\[([^\]]*)\]|([{LETTERS}$#]+(?:-[{LETTERS}]+)*)')
_DOT = re.compile(r"\s*\.\s*")
_KINDS = Tokenizer.KEYWORDS | Tokenizer.SINGLE_TOKENS


@cache
def _tokenizer(grammar: str) -> Tokenizer:
    return sqlglot.Dialect.get_or_raise(grammar).tokenizer()


@cache
def _numbered_parameters(dialect: Dialect) -> re.Pattern[str]:
    return re.compile(rf"(?P<mark>(?<![\w$])\$(?=\d+[^\s$]*\$))|{quoted(dialect)}", re.DOTALL)


def tokenise(text: str, dialect: Dialect) -> TokenCursor:
    # After certain first words, such as EXECUTE, sqlglot takes all the rest as one string.
    sql = "," + text
    # sqlglot would not know `GROUP /* a comment */ BY` for one keyword.
    lexed = without_comments(sql, dialect) if "--" in sql or "/*" in sql or "#" in sql or "//" in sql else sql
    lexed = lexed.replace("\\", "/") if dialect.family == "flink" else lexed
    if dialect.dollar_quotes and "$" in lexed:
        # sqlglot would take `$1,$` for the start of a dollar-quoted string.
        lexed = _numbered_parameters(dialect).sub(lambda found: found[0] if found["mark"] is None else "@", lexed)
    try:
        tokens = _tokenizer(dialect.grammar).tokenize(lexed)[1:]
    except TokenError:
        raise Problem("syntax", "a quote or a comment is never closed") from None
    if "/*+" in sql:
        tokens = [token for token in tokens if token.token_type is not TokenType.HINT]
    return TokenCursor(sql, tokens)


class TokenCursor:
    def __init__(self, sql: str, tokens: list[Token], words: list[str] | None = None) -> None:
        self.sql = sql
        self.tokens = tokens
        # Each token is kept in upper case, so that keywords can be told from strings and quoted names.
        self.words = words or [_WORDS.get(token.token_type) or token.text.upper() for token in tokens]
        self.at = 0

    def __bool__(self) -> bool:
        return self.at < len(self.words)

    def __add__(self, other: TokenCursor) -> TokenCursor:
        tokens = self.tokens[self.at :] + other.tokens[other.at :]
        return TokenCursor(self.sql, tokens, self.words[self.at :] + other.words[other.at :])

    def made(self, text: str) -> TokenCursor:
        """Keywords and signs that the statement does not hold, placed where the cursor is."""
        place = self.offset() + 1
        tokens = [Token(_KINDS.get(word, TokenType.VAR), word, 0, 0, place, place) for word in text.split()]
        return TokenCursor(self.sql, tokens)

    def between(self, start: int, end: int | None = None) -> TokenCursor:
        return TokenCursor(self.sql, self.tokens[start:end], self.words[start:end])

    def rest(self) -> TokenCursor:
        return self.between(self.at)

    def peek(self, ahead: int = 0) -> str:
        at = self.at + ahead
        return self.words[at] if 0 <= at < len(self.words) else ""

    def next(self) -> str:
        word = self.peek()
        self.at += 1
        return word

    def take(self, *words: str) -> bool:
        """Pass over those words, if all of them come next."""
        end = self.at + len(words)
        if tuple(self.words[self.at : end]) != words:
            return False
        self.at = end
        return True

    def take_any(self, words: Container[str]) -> str:
        return self.next() if self.peek() in words else ""

    def expect(self, word: str) -> None:
        if not self.take(word):
            raise self.problem(f"expected {word}")

    def string(self) -> str:
        if self.peek() != STRING:
            raise self.problem("expected a string")
        self.at += 1
        return self.tokens[self.at - 1].text

    def text(self) -> str:
        """What is left, as it was written."""
        return self.sql[self.offset() + 1 : self.tokens[-1].end + 1] if self else ""

    def offset(self) -> int:
        return self.tokens[min(self.at, len(self.tokens) - 1)].start - 1 if self.tokens else 0

    def problem(self, message: str, error: str = "syntax") -> Problem:
        return Problem(error, message, self.offset())

    def top_level(self) -> Iterator[int]:
        """The places ahead that are inside no brackets or CASE, and follow no dot."""
        words, at = self.words, self.at
        while at < len(words):
            if at and words[at - 1] == "." and words[at] != "(":
                at += 1
                continue
            yield at
            at = self.closing(at) + 1 if words[at] in _OPENERS else at + 1

    def closing(self, start: int) -> int:
        """The place of the bracket or END that closes the one at `start`."""
        words = self.words
        opener = words[start]
        closer = {"(": ")", "[": "]", "{": "}", "CASE": "END"}[opener]
        depth = 0
        for at in range(start, len(words)):
            word = words[at]
            if word == opener:
                depth += 1
            elif word == closer and (word != "END" or words[at - 1] != "."):
                depth -= 1
                if not depth:
                    return at
        if opener == "CASE":
            return start
        raise Problem("syntax", "a bracket is never closed", self.tokens[start].start - 1)

    def find(self, *words: str) -> int | None:
        """The next place of one of those words, at the top level."""
        if not any(word in self.words for word in words):
            return None
        return next((at for at in self.top_level() if self.words[at] in words), None)

    def seek(self, *words: str) -> bool:
        """Move past that run of words, if it lies ahead at the top level."""
        for at in self.top_level():
            if tuple(self.words[at : at + len(words)]) == words:
                self.at = at + len(words)
                return True
        return False

    def until(self, *words: str) -> TokenCursor:
        """Read up to one of those words at the top level, or else to the end."""
        return self.up_to(self.find(*words))

    def up_to(self, end: int | None) -> TokenCursor:
        start, self.at = self.at, len(self.words) if end is None else end
        return self.between(start, self.at)

    def group(self) -> TokenCursor:
        """Read a pair of brackets, and give what is inside."""
        if self.peek() != "(":
            raise self.problem("expected an opening bracket")
        start = self.at
        self.at = self.closing(start) + 1
        return self.between(start + 1, self.at - 1)

    def split(self, separator: str = ",") -> list[TokenCursor]:
        pieces, start = [], self.at
        for at in self.top_level():
            if self.words[at] == separator:
                pieces.append(self.between(start, at))
                start = at + 1
        return [piece for piece in (*pieces, self.between(start)) if piece]

    def definitions(self) -> list[TokenCursor]:
        """Split a list of columns with their types, in which `map<a, b>` holds a comma."""
        pieces, depth = [], 0
        for piece in self.split():
            if depth <= 0:
                pieces.append(piece)
                depth = 0
            if depth or not _NESTED_TYPES.isdisjoint(piece.words):
                signs = [piece.words[at] for at in piece.top_level()]
                depth += signs.count("<") - signs.count(">")
        return pieces

    def name(self) -> list[Part]:
        """Read a dotted name. It is taken from the text, as `a-1.2024_b` makes arbitrary tokens."""
        parts: list[Part] = []
        end = self.offset() + 1
        if self and self.sql[end] != self.tokens[self.at].text[:1] and self.peek() not in (QUOTED, STRING):
            raise self.problem("expected a name")
        if self:
            parts, end = read_name(self.sql, end)
        if not parts:
            raise self.problem("expected a name")
        while self and self.tokens[self.at].start < end:
            self.at += 1
        return parts

    def check_nesting(self) -> None:
        """The compiled parser recurses on the C stack, where going too deep ends the process."""
        if sum(map(_DEEPENING.__contains__, self.words)) <= MAX_NESTING:
            return
        depth = prefixes = types = 0
        for before, word in pairwise(["", *self.words]):
            prefixes = prefixes + 1 if word in _PREFIXES else 0
            if word in _NESTING:
                depth = depth + 1 if word in _OPENERS else max(depth - 1, 0)
            elif word == "<":
                types += before in _NESTED_TYPES
            elif word == ">" and types:
                types -= 1
            if depth + prefixes + types > MAX_NESTING:
                raise too_deep()


def read_name(text: str, at: int = 0) -> tuple[list[Part], int]:
    parts: list[Part] = []
    end = at
    while part := _PART.match(text, at):
        parts.append((part[part.lastindex or 0], part[4] is None))
        at = end = part.end()
        while dot := _DOT.match(text, at):
            if at > end:
                parts.append(("", False))
            at = dot.end()
        if at == end:
            break
    return parts, end
