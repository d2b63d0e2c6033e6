"""Parses a shell script with tree-sitter, and cuts its words into text and expansions.

The node types are those of https://github.com/tree-sitter/tree-sitter-bash.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from collectors.formats.sql_files.embedded import Text, hole, mentions_sql

_BASH = Language(tree_sitter_bash.language())
_NESTED = ("command_substitution", "arithmetic_expansion")
# The grammar misses some expansions in here-documents, so this finds them in all text that the shell expands.
_EXPANSION = r"\$(?P<name>[A-Za-z_]\w*|[0-9@*#?$!])|\$\{(?P<braced>(?>[^{}]|\{[^{}]*+\})*+)\}|`(?P<command>\w*)[^`]*`"
_IN_QUOTES = re.compile(rf'\\(?P<escaped>[$`"\\\n])|{_EXPANSION}', re.ASCII)
_IN_DOCUMENT = re.compile(rf"\\(?P<escaped>[$`\\\n])|{_EXPANSION}", re.ASCII)
_UNQUOTED = re.compile(rf"\\(?P<escaped>.)|{_EXPANSION}", re.ASCII | re.DOTALL)
_REST_OF_LINE = re.compile(rb"(?s)(?>[^\\\n]|\\.)*+\n?")
_ESCAPES = {"n": "\n", "t": "\t"}


class InvalidShell(Exception):
    def __init__(self, problem: str, node: Node) -> None:
        super().__init__(problem)
        self.line = node.start_point.row + 1


class Variable(NamedTuple):
    # This is all that stands between the braces.
    expression: str


# A node is a command substitution.
Word = list[Text | Variable | Node]


def parse(script: str) -> Node:
    """Raises InvalidShell if a part that holds SQL cannot be parsed. Other damage costs no lineage."""
    root = Parser(_BASH).parse(script.encode(errors="replace")).root_node
    pending = [root]
    while pending:
        node = pending.pop()
        if any(child.is_missing and not child.is_named for child in node.children) and mentions_sql(text_of(node)):
            raise InvalidShell("a quote, a bracket or a block is never closed", node)
        if node.is_error and mentions_sql(text_of(node)):
            raise InvalidShell("a command is not understood", node)
        if node.type != "heredoc_body":
            pending += [
                child for child in node.children if child.has_error and not (child.is_error and node.type == "string")
            ]
    return root


def text_of(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def word_of(node: Node) -> Word:
    line = node.start_point.row + 1
    match node.type:
        case "concatenation" | "command_name" | "translated_string":
            return [piece for child in node.named_children for piece in word_of(child)]
        case "raw_string":
            return [Text(text_of(node)[1:-1], line)]
        case "ansi_c_string":
            return [
                Text(re.sub(r"(?s)\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), text_of(node)[2:-1]), line)
            ]
        case "string":
            return list(_pieces(node, 1, -1, node.named_children, _IN_QUOTES))
        case "command_substitution":
            return [node]
        case "arithmetic_expansion":
            return [*hole(text_of(node))]
        case _:
            return list(_pieces(node, 0, None, [], _UNQUOTED))


def here_document(redirect: Node) -> Word:
    parts = {child.type: child for child in redirect.children}
    mark, body = parts.get("heredoc_start"), parts.get("heredoc_body")
    if mark is None or body is None:
        return []
    # The grammar's own body lacks the first line's indent, or the whole line if it begins with a backslash.
    source = redirect.text or b""
    head = _REST_OF_LINE.match(source, mark.end_byte - redirect.start_byte)
    start, end = head.end() if head else 0, body.end_byte - redirect.start_byte
    if re.search(r"""['"\\]""", text_of(mark)):
        return [Text(source[start:end].decode(errors="replace"), mark.start_point.row + 2)]
    return list(_pieces(redirect, start, end, body.named_children, _IN_DOCUMENT))


def _pieces(
    node: Node, start: int, end: int | None, children: list[Node], pattern: re.Pattern[str]
) -> Iterator[Text | Variable | Node]:
    """The pieces of a slice of the node's bytes."""
    source = node.text or b""
    line = node.start_point.row + 1 + source.count(b"\n", 0, start)
    for child in children:
        if child.type in _NESTED:
            # The grammar may count the space before a `$` as a part of it.
            at = child.end_byte - node.start_byte - len((child.text or b"").lstrip())
            yield from _expansions(source[start:at].decode(errors="replace"), line, pattern)
            yield from word_of(child)
            start, line = child.end_byte - node.start_byte, child.end_point.row + 1
    yield from _expansions(source[start:end].decode(errors="replace"), line, pattern)


def _expansions(text: str, line: int, pattern: re.Pattern[str]) -> Iterator[Text | Variable]:
    at = 0
    for found in pattern.finditer(text):
        if found.start() > at:
            yield Text(text[at : found.start()], line)
        line, at = line + text.count("\n", at, found.end()), found.end()
        if found["escaped"]:
            yield Text(found["escaped"].strip("\n"), line)
        elif found["command"] is not None:
            yield from hole(f"{found['command']}_output")
        else:
            yield Variable(found["name"] or found["braced"])
    if at < len(text) or not text:
        yield Text(text[at:], line)
