"""Fills in variables and Jinja, leaving a hole wherever a value is known only at run time."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cache
from typing import Any

from collectors.model.names import WILDCARD
from collectors.sql.dialects import Dialect
from collectors.sql.problems import MAX_STATEMENT_CHARACTERS, too_large
from collectors.sql.text.fingerprint import without_comments
from collectors.sql.text.placeholders import HOLE, may_have_placeholders, placeholders
from collectors.sql.text.splitter import quoted

_MAX_ROUNDS = 10
_MAX_VARIANTS = 8
_NAMESPACE = re.compile(r"^(?:hivevar:|hiveconf:|spark:|var:|params\.|var\.value\.)")
_BRACED = re.compile(r"\$\{(?!\{)([^{}\n]*)\}")
_JINJA = re.compile(r"\{#.*?#\}|\$?\{\{[-+]?(?P<value>.{0,2000}?)-?\}\}|\{%[-+]?(?P<tag>.{0,2000}?)-?%\}", re.S)
# Go's templates write their conditions in the braces that Jinja keeps for values.
_GO_TAG = r"if|else|end|range|with"
_JINJA_TAG = re.compile(
    rf"\{{(?:%[-+]?\s*(?=(?:if|elif|else|endif|for|endfor)\b)|\{{-?\s*(?=(?:{_GO_TAG})\b))"
    r"(\w+)(.{0,2000}?)[%}]\}",
    re.S,
)
_SQLRENDER_IF = re.compile(r"\{[^{}@]*+@[^{}]*+\}\s*\?\s*\{([^{}]*+)\}(?:\s*:\s*\{([^{}]*+)\})?\s*")
_SQLRENDER_IFS = re.compile(f"(?:{_SQLRENDER_IF.pattern})+")
_GO_VALUE = re.compile(r"""(?:or\s+)?\.([\w.]+)(?:\s+"?([^"]*)"?)?""")
_FILTERED = re.compile(r"(.+?)\s*\|\s*(?:lower|upper|trim|string|safe|(?:default|d)\([^()]*\))")
_JINJA_SET_BLOCK = re.compile(r"\{%-?\s*set\s+(\w+)\s*-?%\}(.*?)\{%-?\s*endset\s*-?%\}", re.S)
_JINJA_SET = re.compile(r"\s*set\s+(\w+)\s*=(.*)", re.S)
_JINJA_LOOKUP = re.compile(r"""(?:var\(|params\[)\s*['"](\w+)['"]\s*(?:,[^()]*)?[)\]]""")
_JINJA_STRING = re.compile(r"""'([^']*)'|"([^"]*)\"""")
_JINJA_START = re.compile(r"""\s*(?:\.?[A-Za-z_(]|['"][^'"]*['"]\s*(?:$|[~|+%.]|if\b))""")
_SHELL = re.compile(r"\$(?<![\w$\\]\$)([A-Za-z_]\w*)(?![\w$])")
_SNOWSQL = re.compile(r"<%\s*(?:ctx\.env\.)?(\w+)\s*%>|&\{(\w+)\}")
_MARK = "ǁ"
_NAME_OF_TABLE = re.compile(
    r"(?i)(?:(?<!distinct )\b(?:from|join|into|table|view|update|using|exists|use|database|schema|like|clone|insert"
    r"|merge)\s+"
    rf"|search_path\s*(?:=|to)\s*|[,\s](?=[^\s,()]*{_MARK}[`\"]?\.))(?=([\w.`\"\[\]-]*{_MARK}[\w.`\"\[\]-]*))",
)
_HOLES = re.compile(f"{HOLE}+")

Replacer = Callable[[re.Match[str]], str]


def with_wildcards(name: str) -> str:
    return _HOLES.sub(WILDCARD, name) if HOLE in name else name


def variable_key(name: str) -> str:
    return _NAMESPACE.sub("", name.strip())


class Rendered:
    """A statement's text after substitution, and the way back to places in the original."""

    def __init__(self, text: str) -> None:
        self.text = text
        # This holds each pass's edits, as (start, end, new length).
        self._passes: list[list[tuple[int, int, int]]] = []

    def original_offset(self, offset: int) -> int:
        for edits in reversed(self._passes):
            for start, end, length in edits:
                if offset <= start:
                    break
                offset = start if offset < start + length else offset + end - start - length
        return offset

    def substitute(self, pattern: re.Pattern[str], replacer: Replacer) -> bool:
        matches = pattern.finditer(self.text)
        edits = [(*match.span(), new) for match in matches if (new := replacer(match)) != match[0]]
        self.edit(edits)
        return bool(edits)

    def edit(self, edits: list[tuple[int, int, str]]) -> None:
        if not edits:
            return
        if len(self.text) + sum(len(new) - end + start for start, end, new in edits) > MAX_STATEMENT_CHARACTERS:
            raise too_large("statement", MAX_STATEMENT_CHARACTERS)
        pieces, at = [], 0
        for start, end, new in edits:
            pieces += [self.text[at:start], new]
            at = end
        self.text = "".join(pieces) + self.text[at:]
        self._passes.append([(start, end, len(new)) for start, end, new in edits])


def render(text: str, dialect: Dialect, variables: dict[str, str]) -> list[Rendered]:
    """Renders the statement once for each branch of its conditions, as any of them may run."""
    renderings = [Rendered(text)]
    if "{" in text:
        branches = _choose_branch(renderings[0], 0)
        for branch in range(1, min(branches, _MAX_VARIANTS)):
            renderings.append(Rendered(text))
            _choose_branch(renderings[-1], branch)
    for rendered in renderings:
        _fill(rendered, dialect, variables)
    return renderings


def _as_jinja(match: re.Match[str]) -> str:
    """SqlRender's conditions that follow one another are taken for alternatives."""
    branches = [one for pair in _SQLRENDER_IF.findall(match[0]) for one in pair if one]
    return "{% if %}" + "{% elif %}".join(branches) + "{% endif %}"


def _choose_branch(rendered: Rendered, branch: int) -> int:
    """Keep that branch of each `if`, or its last. Returns the most branches that any has."""
    if "?" in rendered.text:
        rendered.substitute(_SQLRENDER_IFS, _as_jinja)
    open_blocks: list[list[re.Match[str]]] = []
    cuts: list[tuple[int, int]] = []
    most = 1
    for tag in _JINJA_TAG.finditer(rendered.text):
        if tag[1] in ("if", "for", "range", "with"):
            open_blocks.append([tag])
        elif open_blocks:
            open_blocks[-1].append(tag)
            if tag[1].startswith("end"):
                tags = open_blocks.pop()
                if "loop." in tags[0][2] and len(tags) == 2:
                    # A loop's body is read once, so it needs no separator.
                    cuts.append((tags[0].start(), tag.end()))
                    continue
                most = max(most, len(tags) - 1)
                kept = min(branch, len(tags) - 2)
                cuts += [(tags[0].end(), tags[kept].end()), (tags[kept + 1].start(), tag.start())]
    edits: list[tuple[int, int, str]] = []
    for start, end in sorted(cuts, key=lambda cut: (cut[0], -cut[1])):
        if start < end and (not edits or start >= edits[-1][1]):
            edits.append((start, end, ""))
    rendered.edit(edits)
    return most


def _fill(rendered: Rendered, dialect: Dialect, variables: dict[str, str]) -> None:
    def value(match: re.Match[str]) -> str:
        name = next(group for group in match.groups() if group is not None)
        return variables.get(variable_key(name), HOLE)

    if "{" in rendered.text:
        rendered.substitute(_JINJA_SET_BLOCK, lambda match: _set_block(match, variables))
        rendered.substitute(_JINJA, lambda match: _jinja(match, variables))
        for _ in range(_MAX_ROUNDS):
            if not rendered.substitute(_BRACED, value):
                break
        else:
            rendered.substitute(_BRACED, lambda _: HOLE)
    if may_have_placeholders(rendered.text):
        rendered.substitute(*placeholders(dialect, variables))
    if dialect.family in ("hive", "spark"):
        rendered.substitute(_SHELL, value)
    elif dialect.family == "snowflake" and ("&" in rendered.text or "<%" in rendered.text):
        rendered.substitute(_SNOWSQL, value)
        rendered.substitute(_client_variables(dialect), lambda match: _client_value(match, variables))
    elif dialect.family == "postgres" and ":" in rendered.text:
        rendered.substitute(_client_variables(dialect), lambda match: _client_value(match, variables))


def _set_block(match: re.Match[str], variables: dict[str, str]) -> str:
    variables[match[1]] = _JINJA.sub(lambda inner: _jinja(inner, variables), match[2]).strip()
    return ""


def _jinja(match: re.Match[str], variables: dict[str, str]) -> str:
    if (expression := match["value"]) is not None:
        # '{{1,2},{3,4}}' is an array literal.
        is_quoted = match.string[max(match.start() - 1, 0)] in "'\"" and " if " not in expression
        is_array = not _JINJA_START.match(expression) and (is_quoted or "{" in expression or "}" in expression)
        return match[0] if is_array else _evaluate(expression.strip(), variables)
    if assignment := _JINJA_SET.fullmatch(match["tag"] or ""):
        variables[assignment[1]] = _evaluate(assignment[2].strip(), variables)
    return ""


def _evaluate(expression: str, variables: dict[str, str]) -> str:
    if re.match(rf"config\(|/\*|(?:{_GO_TAG})\b", expression):
        return ""
    if go := _GO_VALUE.fullmatch(expression):
        return variables.get(go[1], HOLE) if go[2] is None or go[1] in variables else go[2]
    if filtered := _FILTERED.fullmatch(expression):
        return _evaluate(filtered[1], variables)
    if "~" in expression and "(" not in expression:
        return "".join(_evaluate(piece.strip(), variables) for piece in expression.split("~"))
    if string := _JINJA_STRING.fullmatch(expression):
        return string[1] or string[2] or ""
    lookup = _JINJA_LOOKUP.fullmatch(expression)
    return variables.get(lookup[1] if lookup else variable_key(expression), HOLE)


@cache
def _client_variables(dialect: Dialect) -> re.Pattern[str]:
    """psql's `:name` and SnowSQL's `&name`, and the quoted text in which they are not looked for."""
    mark = "&" if dialect.family == "snowflake" else r"(?<![:\[\d]):"
    variable = rf"""{mark}(?P<quote>['"]?)(?P<name>[A-Za-z_]\w*)(?P=quote)(?!\])"""
    return re.compile(rf"{variable}|{quoted(dialect)}|/\*.*?\*/", re.DOTALL)


def _client_value(match: re.Match[str], variables: dict[str, str]) -> str:
    if not match["name"]:
        return match[0]
    quote = match["quote"]
    value = variables.get(match["name"], HOLE)
    return quote + value.replace(quote, quote * 2) + quote if quote else value


class _Naming(dict[str, str]):
    """Gives a variable without a value its own name, between two marks."""

    def get(self, name: str, default: Any = None) -> Any:
        return super().get(name, f"{_MARK}{name.encode().hex()}{_MARK}")


def unset_in_names(text: str, dialect: Dialect, variables: dict[str, str]) -> set[str]:
    """Finds the variables that the SQL uses in the names of tables and schemas, and that have no value."""
    found: set[str] = set()
    for rendered in render(text, dialect, _Naming(variables)):
        for name in _NAME_OF_TABLE.findall(without_comments(rendered.text, dialect)):
            found.update(bytes.fromhex(code).decode() for code in name.split(_MARK)[1::2])
    return found
