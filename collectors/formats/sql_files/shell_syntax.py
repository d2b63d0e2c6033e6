"""Cuts a shell script into simple commands. It forgives what it does not know, and runs nothing."""

from __future__ import annotations

import re
from bisect import bisect_left
from dataclasses import dataclass, field
from typing import NamedTuple

from collectors.formats.sql_files.embedded import Text

_BLANKS = re.compile(r"(?>[ \t\r]++|\\\r?\n|#[^\n]*+)*+")
_OPERATOR = re.compile(r";;|&&|\|\||\(\s*\)|[;|\n()]|&(?!>)")
_REDIRECTION = re.compile(r"(?:\d{0,9}|&)(<<<|<<-?|[<>]&|>>|[<>]\|?)[ \t]*")
_BARE = re.compile(r"""[^\s;&|()<>'"`$\\]+""")
_QUOTED = re.compile(r'[^"`$\\]+|"')
_VARIABLE = re.compile(r"\$(?:([A-Za-z_][A-Za-z0-9_]*|[0-9@*#?$!])|\{((?>[^{}]|\{[^{}]*+\})*+)\}|\(\((.{0,1000}?)\)\))")
_DOLLAR_QUOTED = re.compile(r"\$'((?>[^'\\]|\\.)*+)'", re.DOTALL)
_ESCAPES = {"n": "\n", "t": "\t"}


class Unclosed(Exception):
    def __init__(self, what: str, line: int) -> None:
        super().__init__(f"{what} is never closed")
        self.line = line


class Variable(NamedTuple):
    # All that is between the braces.
    expression: str


class Substitution(NamedTuple):
    commands: list[Command]


Word = list[Text | Variable | Substitution]


@dataclass
class Command:
    words: list[Word] = field(default_factory=list)
    # A here-document or a here-string.
    stdin: Word | None = None
    # The operator after it. "()" ends a function's name.
    end: str = ""


def commands_in(script: str) -> list[Command]:
    """Raises Unclosed."""
    return _Parser(script, 1).commands()


def literal(word: Word) -> str:
    return "".join(piece.text for piece in word if isinstance(piece, Text))


class _Parser:
    def __init__(self, text: str, first_line: int) -> None:
        self._text = text
        self._at = 0
        self._first_line = first_line
        self._newlines = [match.start() for match in re.finditer("\n", text)]
        # Here-documents that start after the next newline: their command, end mark and whether they expand.
        self._pending: list[tuple[Command, str, bool]] = []

    def commands(self, nested: bool = False) -> list[Command]:
        found, command, depth, line = [], Command(), 0, self._line()
        while self._match(_BLANKS) and self._at < len(self._text):
            if redirection := self._match(_REDIRECTION):
                self._redirect(command, redirection[1])
            elif operator := self._match(_OPERATOR):
                command.end = "()" if operator[0][0] == "(" and operator[0][-1] == ")" else operator[0]
                if command.words or command.end == ";;":
                    found.append(command)
                command = Command()
                depth += {"(": 1, ")": -1}.get(operator[0], 0)
                if nested and depth < 0:
                    return found
                if operator[0] == "\n":
                    self._read_documents()
            elif word := self._word():
                command.words.append(word)
            else:
                self._at += 1
        if nested:
            raise Unclosed("a $(", line)
        return [*found, command] if command.words else found

    def _redirect(self, command: Command, operator: str) -> None:
        start = self._at
        word = self._word()
        if operator == "<<<":
            command.stdin = word
        elif operator.startswith("<<"):
            mark = literal(word)
            self._pending.append((command, mark, mark == self._text[start : self._at]))

    def _read_documents(self) -> None:
        pending, self._pending = self._pending, []
        for command, mark, expands in pending:
            end = re.compile(rf"^[ \t]*{re.escape(mark)}[ \t\r]*$", re.MULTILINE).search(self._text, self._at)
            body = Text(self._text[self._at : end.start() if end else None], self._line())
            self._at = end.end() if end else len(self._text)
            command.stdin = _Parser(*body).expanding(closed=False) if expands else [body]

    def _word(self) -> Word:
        word: Word = []
        while self._at < len(self._text):
            line, sign = self._line(), self._text[self._at]
            if bare := self._match(_BARE):
                word.append(Text(bare[0], line))
            elif sign == "'":
                word.append(Text(self._until("'", "a quote"), line))
            elif sign == '"':
                self._at += 1
                word += [Text("", line), *self.expanding(closed=True)]
            elif quoted := self._match(_DOLLAR_QUOTED):
                word.append(Text(re.sub(r"\\(.)", lambda m: _ESCAPES.get(m[1], m[1]), quoted[1]), line))
            elif sign == "\\":
                word.append(Text(self._text[self._at + 1 : self._at + 2].strip("\n"), line))
                self._at += 2
            elif sign in "$`":
                word.append(self._expansion())
            else:
                break
        return word

    def expanding(self, closed: bool) -> Word:
        """The inside of double quotes, or with `closed` false a here-document."""
        word: Word = []
        first_line = self._line()
        while self._at < len(self._text):
            line = self._line()
            if plain := self._match(_QUOTED):
                if closed and plain[0] == '"':
                    return word
                word.append(Text(plain[0], line))
            elif self._text[self._at] == "\\":
                sign = self._text[self._at + 1 : self._at + 2]
                escaped = sign in "$`\\\n" or (closed and sign == '"')
                word.append(Text(sign.strip("\n") if escaped else "\\" + sign, line))
                self._at += 2
            else:
                word.append(self._expansion())
        if closed:
            raise Unclosed("a double quote", first_line)
        return word

    def _expansion(self) -> Text | Variable | Substitution:
        line = self._line()
        if self._text[self._at] == "`":
            return Substitution(_Parser(self._until("`", "a backquote"), line).commands())
        if variable := self._match(_VARIABLE):
            return Variable(variable[1] or variable[2] or f"({variable[3]})")
        if self._text.startswith("$(", self._at):
            self._at += 2
            return Substitution(self.commands(nested=True))
        self._at += 1
        return Text("$", line)

    def _until(self, sign: str, what: str) -> str:
        end = self._text.find(sign, self._at + 1)
        if end < 0:
            raise Unclosed(what, self._line())
        inside, self._at = self._text[self._at + 1 : end], end + 1
        return inside

    def _match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if match := pattern.match(self._text, self._at):
            self._at = match.end()
        return match

    def _line(self) -> int:
        return self._first_line + bisect_left(self._newlines, self._at)
