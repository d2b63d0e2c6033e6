"""Finds the SQL in a shell script by following its variables. Nothing in the script is run."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from collectors.formats.sql_files.embedded import Embedded, Text, TooIntricate, Variants, either, hole, is_hole, joined
from collectors.formats.sql_files.shell_clients import scripts_run_by
from collectors.formats.sql_files.shell_syntax import Command, Variable, Word, commands_in, literal

_MAX_STEPS = 200_000
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)(\+?)=")
_DEFAULTED = re.compile(r"(\w+)(?::?[-=?].*)?", re.DOTALL)
_DECLARERS = ("export", "local", "readonly", "declare", "typeset")
_OPENERS = ("if", "case", "for", "while", "until", "{")
_CLOSERS = ("fi", "esac", "done", "}")
# Reserved words that a command may follow with no separator.
_LEADERS = ("if", "then", "elif", "else", "while", "until", "do", "{", "!")


def sql_in_shell(script: str) -> list[Embedded]:
    """Raises Unclosed, RecursionError or TooIntricate."""
    return _Shell().scripts(commands_in(script))


class _Shell:
    def __init__(self) -> None:
        self._variables: dict[str, Variants | None] = {}
        self._functions: dict[str, list[Command]] = {}
        self._called: set[str] = set()
        self._running: list[str] = []
        self._found: list[Embedded] = []
        self._steps = 0

    def scripts(self, commands: list[Command]) -> list[Embedded]:
        self._run(list(_separated(commands)))
        for name in list(self._functions):
            if name not in self._called:
                self._call(name, [])
        return list(dict.fromkeys(self._found))

    def _run(self, commands: list[Command]) -> Variants | None:
        """What the last command prints, if that is known."""
        at, output = 0, None
        while at < len(commands):
            command = commands[at]
            defines = command.end == "()" or _head(command) == "function"
            if defines and at + 1 < len(commands) and _head(commands[at + 1]) == "{":
                end = _block_end(commands, at + 1)
                self._functions[literal(command.words[-1])] = commands[at + 2 : end]
                at = end
            elif _head(command) in _OPENERS:
                end = _block_end(commands, at)
                self._run_block(command, commands[at + 1 : end])
                at = end
            else:
                output = self._execute(command, output if at and commands[at - 1].end == "|" else None)
            at += 1
        return output

    def _run_block(self, opener: Command, body: list[Command]) -> None:
        if _head(opener) == "for" and len(opener.words) > 1:
            items = [item for word in opener.words[3:] for item in self._fields(word)]
            name = literal(opener.words[1])
            for item in items or [hole(name)]:
                self._variables[name] = None if is_hole(item[0].text) or ".." in item[0].text else item
                self._run(body)
        elif _head(opener) == "{":
            self._run(body)
        else:
            before, outcomes = self._variables, []
            for branch in _branches(body):
                self._variables = dict(before)
                self._run(branch)
                if not any(_head(command) == "exit" for command in branch[-1:]):
                    outcomes.append(self._variables)
            names = {name for outcome in outcomes for name in outcome}
            self._variables = {name: either(outcome.get(name) for outcome in outcomes) for name in names}

    def _execute(self, command: Command, piped: Variants | None) -> Variants | None:
        self._steps += 1 + len(command.words)
        if self._steps > _MAX_STEPS:
            raise TooIntricate
        words = command.words[1:] if _head(command) in _DECLARERS else command.words
        while words and (self._assign(words[0]) or literal(words[0]).startswith("-")):
            words = words[1:]
        if not words or _head(command) in _DECLARERS:
            return None
        # A variable may hold a command with its options.
        first = self._fields(words[0]) if isinstance(words[0][0], Variable) else [self._expand(words[0])]
        arguments = [*first, *(field for word in words[1:] for field in self._arguments(word))]
        stdin = self._expand(command.stdin) if command.stdin is not None else piped
        return self._program(arguments, stdin) if arguments else None

    def _program(self, words: list[Variants], stdin: Variants | None) -> Variants | None:
        program, operands = (
            words[0][0].text,
            [word for word in words[1:] if not re.fullmatch(r"-\w+", word[0].text)],
        )
        if program in self._functions:
            self._call(program, words[1:])
        elif program == "echo":
            return joined(piece for word in operands for piece in (word, (Text(" "),)))
        elif program == "printf":
            return operands[-1] if len(operands) == 1 or (operands and "%s" in operands[0][0].text[:2]) else None
        elif program == "cat":
            return None if operands else stdin
        elif program == "read":
            self._variables |= {word[0].text: stdin if word is words[-1] else None for word in operands}
        elif program in ("eval", "ssh", "su", "sh", "bash") and " " in (inner := words[-1][0]).text and len(words) < 6:
            found = sql_in_shell(inner.text)
            self._found += [script._replace(line=script.line + max(inner.line, 1) - 1) for script in found]
            self._found += [] if found else scripts_run_by(words, stdin or ())
        else:
            self._found += scripts_run_by(words, stdin or ())
        return None

    def _call(self, name: str, arguments: list[Variants]) -> None:
        if name in self._running:
            return
        self._called.add(name)
        self._running.append(name)
        positions = [*map(str, range(1, 10)), "@", "*"]
        outer = {position: self._variables.get(position) for position in positions}
        everything = arguments[0] if len(arguments) == 1 else None
        self._variables |= dict.fromkeys(positions) | dict(zip(positions[:9], arguments, strict=False))
        self._variables |= {"@": everything, "*": everything}
        self._run(self._functions[name])
        self._variables |= outer
        self._running.pop()

    def _assign(self, word: Word) -> bool:
        first = word[0]
        if not isinstance(first, Text) or not (match := _ASSIGNMENT.match(first.text)):
            return False
        old: Word = [Variable(match[1])] if match[2] else []
        value = self._expand([*old, Text(first.text[match.end() :], first.line), *word[1:]])
        # An empty value may be the start of an array. What is wholly unknown is best known by its new name.
        is_array = len(word) == 1 and not value[0].text
        self._variables[match[1]] = None if is_array or is_hole(value[0].text) else value
        return True

    def _arguments(self, word: Word) -> list[Variants]:
        """An unquoted variable that holds options is split, as the shell would."""
        value = self._expand(word)
        return _split(value) if isinstance(word[0], Variable) and value[0].text.startswith("-") else [value]

    def _fields(self, word: Word) -> list[Variants]:
        value = self._expand(word)
        return _split(value) if isinstance(word[0], Variable) else [value]

    def _expand(self, word: Word) -> Variants:
        pieces: list[Variants] = []
        for piece in word:
            if isinstance(piece, Text):
                pieces.append((piece,))
            elif isinstance(piece, Variable):
                plain = _DEFAULTED.fullmatch(piece.expression)
                name = plain[1] if plain else piece.expression
                pieces.append(self._variables.get(name) or hole(name))
            else:
                commands = list(_separated(piece.commands))
                printed = self._run(commands)
                printed = printed and tuple(Text(text.text.rstrip(), text.line) for text in printed)
                pieces.append(printed or hole(f"{_head(commands[0]) if commands else ''}_output"))
        return joined(pieces)


def _split(value: Variants) -> list[Variants]:
    return [(Text(field, value[0].line),) for field in value[0].text.split()]


def _head(command: Command) -> str:
    return literal(command.words[0]) if command.words and len(command.words[0]) == 1 else ""


def _separated(commands: list[Command]) -> Iterator[Command]:
    """With each reserved word as a command of its own."""
    for command in commands:
        if _head(command) == "function" and len(command.words) > 2:
            yield Command(command.words[:2])
            command = replace(command, words=command.words[2:])
        while _head(command) in _LEADERS and len(command.words) > 1:
            yield Command(command.words[:1])
            command = replace(command, words=command.words[1:])
        yield command


def _depths(commands: list[Command], start: int) -> Iterator[tuple[int, int]]:
    depth = 0
    for at in range(start, len(commands)):
        depth += (_head(commands[at]) in _OPENERS) - (_head(commands[at]) in _CLOSERS)
        yield at, depth


def _block_end(commands: list[Command], start: int) -> int:
    return next((at for at, depth in _depths(commands, start) if not depth), len(commands))


def _branches(body: list[Command]) -> list[list[Command]]:
    """The ways through an `if`, a `case` or a loop. Without an `else`, one of them does nothing."""
    branches: list[list[Command]] = [[]]
    exhaustive = False
    for at, depth in _depths(body, 0):
        command = body[at]
        if not depth and _head(command) in ("elif", "else"):
            exhaustive = _head(command) == "else"
            branches.append([])
            continue
        branches[-1].append(command)
        if not depth and command.end == ";;":
            branches.append([])
    return branches if exhaustive else [*branches, []]
