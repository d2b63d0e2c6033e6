"""Finds the SQL in a shell script by following its variables. Nothing in the script is run."""

import re
from collections.abc import Sequence

from tree_sitter import Node

from collectors.formats.sql_files.embedded import (
    Embedded,
    Text,
    TooIntricate,
    Variants,
    content_of,
    either,
    hole,
    is_hole,
    is_sql_file,
    joined,
)
from collectors.formats.sql_files.shell_clients import scripts_run_by
from collectors.formats.sql_files.shell_syntax import (
    Variable,
    Word,
    here_document,
    parse,
    text_of,
    word_of,
)

_MAX_STEPS = 200_000
_LOOPS = ("while_statement", "c_style_for_statement")
_CLAUSES = ("elif_clause", "else_clause", "case_item")
_DEFAULTED = re.compile(r"(\w+)(?::?[-=?].*)?", re.DOTALL)


def sql_in_shell(script: str) -> list[Embedded]:
    """Raises InvalidShell, RecursionError or TooIntricate."""
    return _Shell().scripts(parse(script))


class _Shell:
    def __init__(self) -> None:
        self._variables: dict[str, Variants | None] = {}
        self._functions: dict[str, Node] = {}
        self._called: set[str] = set()
        self._running: list[str] = []
        self._found: list[Embedded] = []
        self._steps = 0

    def scripts(self, program: Node) -> list[Embedded]:
        self._run(program)
        for name in list(self._functions):
            if name not in self._called:
                self._call(name, [])
        return list(dict.fromkeys(self._found))

    def _run(self, node: Node, stdin: Variants | None = None, more: Sequence[Node] = ()) -> Variants | None:
        """Gives what the node prints, if that is known. `more` are arguments that stand behind a redirection."""
        self._steps += 1 + node.child_count
        if self._steps > _MAX_STEPS:
            raise TooIntricate
        parts = [child for child in node.named_children if child.type != "comment"]
        if node.type == "command":
            return self._execute(node, stdin, more)
        if node.type == "redirected_statement":
            return self._run_redirected(node, stdin)
        if node.type == "pipeline":
            # The grammar gives the last command's redirection to the whole pipeline, and to a whole list.
            printed = None if more or len(parts) > 1 else stdin
            for part in parts[:-1]:
                printed = self._run(part, printed)
            return self._run(parts[-1], printed or stdin, more) if parts else None
        if node.type == "variable_assignment":
            self._assign(node)
        elif node.type == "function_definition":
            self._functions[text_of(parts[0])] = parts[-1]
        elif node.type == "for_statement":
            self._run_for(node)
        elif node.type in ("if_statement", "case_statement", *_LOOPS):
            self._run_branches(parts)
        else:
            outputs = [self._run(part, stdin, more if part is parts[-1] else ()) for part in parts]
            return outputs[-1] if outputs else None
        return None

    def _run_redirected(self, node: Node, stdin: Variants | None) -> Variants | None:
        body, redirects = node.child_by_field_name("body"), node.children_by_field_name("redirect")
        more = [word for redirect in redirects for word in redirect.children_by_field_name("destination")[1:]]
        output = self._run(body, self._input(node) or stdin, more) if body else None
        # What follows a here-document's mark on its line is among the redirection's children.
        for redirect in redirects:
            for rest in redirect.named_children:
                if rest.type == "pipeline" or rest == redirect.child_by_field_name("right"):
                    output = self._run(rest, output if rest.type == "pipeline" else None)
        return output

    def _input(self, node: Node) -> Variants | None:
        for child in node.named_children:
            if child.type == "heredoc_redirect":
                return self._expand(here_document(child))
            if child.type == "herestring_redirect" and child.named_children:
                return self._expand(word_of(child.named_children[-1]))
            is_read = child.type == "file_redirect" and text_of(child).startswith("<") and child.named_children
            if is_read and is_sql_file((path := self._expand(word_of(child.named_children[0])))[0].text):
                return content_of(path)
        return None

    def _run_for(self, node: Node) -> None:
        name = text_of(node.child_by_field_name("variable"))
        items = [item for value in node.children_by_field_name("value") for item in self._fields(word_of(value))]
        for item in items or [hole(name)]:
            self._variables[name] = None if is_hole(item[0].text) or ".." in item[0].text else item
            self._run(node.named_children[-1])

    def _run_branches(self, parts: list[Node]) -> None:
        """Follows each way through an `if`, a `case` or a loop. Without an `else`, one of them does nothing."""
        branches = [[part for part in parts if part.type not in _CLAUSES]]
        branches += [part.named_children for part in parts if part.type in _CLAUSES]
        if not parts or parts[-1].type != "else_clause":
            branches.append([])
        before, outcomes = self._variables, []
        for branch in branches:
            self._variables = dict(before)
            for statement in branch:
                self._run(statement)
            if not (branch and re.match(r"exit\b", text_of(branch[-1]))):
                outcomes.append(self._variables)
        names = {name for outcome in outcomes for name in outcome}
        self._variables = {name: either(outcome.get(name) for outcome in outcomes) for name in names}

    def _execute(self, command: Node, stdin: Variants | None, more: Sequence[Node]) -> Variants | None:
        for child in command.named_children:
            if child.type == "variable_assignment":
                self._assign(child)
        name = command.child_by_field_name("name")
        # A variable may hold a command with its options.
        program = self._fields(word_of(name)) if name else []
        words = map(word_of, (*command.children_by_field_name("argument"), *more))
        arguments = [*program, *(field for word in words for field in self._arguments(word))]
        return self._program(arguments, self._input(command) or stdin) if arguments else None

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
            is_one_file = len(operands) == 1 and is_sql_file(operands[0][0].text)
            return content_of(operands[0]) if is_one_file else None if operands else stdin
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

    def _assign(self, node: Node) -> None:
        name, given = text_of(node.child_by_field_name("name")), node.child_by_field_name("value")
        old: Word = [Variable(name)] if any(child.type == "+=" for child in node.children) else []
        value = self._expand([*old, *word_of(given)]) if given and given.type != "array" else None
        # What is wholly unknown is best known by its new name.
        self._variables[name] = None if not value or is_hole(value[0].text) else value

    def _arguments(self, word: Word) -> list[Variants]:
        """An unquoted variable that holds options is split, as the shell would."""
        value = self._expand(word)
        return _split(value) if _begins_with_variable(word) and value[0].text.startswith("-") else [value]

    def _fields(self, word: Word) -> list[Variants]:
        value = self._expand(word)
        return _split(value) if _begins_with_variable(word) else [value]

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
                printed = self._run(piece)
                printed = printed and tuple(Text(text.text.rstrip(), text.line) for text in printed)
                program = re.findall(r"\w+", text_of(piece)[:60])[:1]
                pieces.append(printed or hole(f"{''.join(program)}_output"))
        return joined(pieces)


def _split(value: Variants) -> list[Variants]:
    return [(Text(field, value[0].line),) for field in value[0].text.split()]


def _begins_with_variable(word: Word) -> bool:
    return bool(word) and isinstance(word[0], Variable)
