"""Finds the secrets in lower-case text: SQL, URLs, properties and commands, also as JSON or CSV escapes them."""

import re
from collections.abc import Iterator

from ahocorasick_rs import BytesAhoCorasick, MatchKind

from collectors.secrets import positions
from collectors.secrets.names import SECRET_KEY_KINDS, is_secret_name
from collectors.secrets.quoting import (
    ANY_QUOTE,
    BARE_VALUE,
    GAP,
    LONG_NUMBER,
    OPENING,
    QUOTE,
    Number,
    Span,
    quoted,
    quoted_or_bare,
)

# Hive escapes "://" in this way when a URL is a partition's value.
_ESCAPED_SCHEME = "%3a%2f%2f"
# Every text that has a secret holds one of these words, or an "@".
_KEYWORDS = (
    *("pass", "pwd", "secret", "token", "key", "credential", "auth", "cookie:"),
    *("identified", "crypt", "hmac", "sig=", "signature=", "sig\\u003d", "signature\\u003d"),
    *positions.FUNCTION_KEYWORDS,
    *("beeline", "mysql ", 'mysql"', "mysql'", "mysql\\", "sqlplus", "curl", _ESCAPED_SCHEME),
)
# Only the leftmost kinds of match search with SIMD.
_FINDER = BytesAhoCorasick([keyword.encode() for keyword in _KEYWORDS], matchkind=MatchKind.LeftmostFirst)
_NAME_PART = re.compile(r"[\w.-]{0,200}")
_ASSIGNMENT = re.compile(
    rf"""(?P<closing>""|''|{QUOTE}|`|\])?{GAP}*+
         (?P<operator>=>|:=|[=!]=|<>|[=:,]|\\+u003d|(?:not\ )?i?like\b)?{GAP}*+(?:{OPENING})?""",
    re.VERBOSE,
)
# What may follow a secret's name and holds its value in brackets: `IN (`, or `= md5(`.
_BRACKETS = re.compile(
    rf"""(?:""|{QUOTE}|`|\])?{GAP}*+
         (?:(?:not{GAP}++)?in|={GAP}*+(?:md5|sha\d*|hashbytes|unhex|to_binary|cast|concat|lower|upper))
         {GAP}*+\((?!{GAP}*+(?:select|with)\b)""",
    re.VERBOSE,
)
_NUMBER = re.compile(LONG_NUMBER)
# MySQL's `SET PASSWORD FOR user = 'new' REPLACE 'old'`, and its function `PASSWORD('x')`.
_SET_PASSWORD = re.compile(rf"(?:{GAP}++for{GAP}[^=;]{{1,200}}+=|{GAP}++to|{GAP}*+\(){GAP}*+{OPENING}")
_REPLACE = re.compile(rf"""[\\"']{{1,16}}(?:u0027)?\)?{GAP}++replace{GAP}++{OPENING}""")
_XML_VALUE = re.compile(rf"</name>{GAP}*+<value>([^<\"]*+)</value>")
# The parts of {"name": "DB_PASSWORD", "type": "text", "value": "x"}, which may come in any order.
_FIELD_QUOTE = f'""|{QUOTE}'
_COLON = rf"(?P=quote){GAP}*+:{GAP}*+"
_NEXT_FIELD = (
    rf"(?P<quote>{_FIELD_QUOTE}){GAP}*+,{GAP}*+(?:(?P=quote)\w++{_COLON}[^,{{}}]{{0,200}}+,{GAP}*+){{0,4}}?(?P=quote)"
)
_THEN_VALUE = re.compile(rf"{_NEXT_FIELD}(?:parameter)?value{_COLON}(?P=quote)")
_THEN_NAME = re.compile(rf"{_NEXT_FIELD}(?:parameter)?(?:name|key){_COLON}(?P=quote)(?P<name>[\w.-]++)")
_VALUE_FIELD = re.compile(rf"value(?P<quote>{_FIELD_QUOTE}){GAP}*+:{GAP}*+(?P=quote)")
_NAME_FIELD = re.compile(r"""(?:name|key)[\\"']+\s*:\s*[\\"']+\Z""")
# Between two words of a command, which may be given as a list: ["beeline", "-p", "x"].
_NEXT_WORD = rf"(?: +|(?:{_FIELD_QUOTE}),{GAP}*+)"
_OPTION = rf"""(?:{GAP}|["'])"""
# What stands between a client's name and the password on its command line.
_BEFORE_PASSWORD = {
    "beeline": rf"{_OPTION}-p{_NEXT_WORD}",
    "mysql": rf"""{_OPTION}-p(?!\s|[\\"']+[,\]])""",
    "sqlplus": r" \w+/",
    "curl": rf"""{_OPTION}(?:-u|--user){_NEXT_WORD}(?:{_FIELD_QUOTE})?[\w.@-]+:""",
}
_COMMAND_LINES = {
    client: re.compile(rf"(?:\\\n|[^\n]){{0,1000}}?{before}(?P<opening>{ANY_QUOTE})?")
    for client, before in _BEFORE_PASSWORD.items()
}
_IDENTIFIED = re.compile(
    rf"identified{GAP}+(?:(?:with|via){GAP}+\S{{1,60}}?{GAP}+)?(?:by|as|using){GAP}+"
    rf"(?:(?:password|values){GAP}+)?"
    rf"(?:{OPENING}|(?P<bare>[\w$#]{{1,200}})(?={GAP}*(?:;|\Z|\\*\"|default|account|profile|using|replace)))"
)
SCHEME_AND_TOKEN = re.compile(r"(?:bearer|basic|token) +([\w.~+/=-]{6,})")
_URL_PASSWORD = re.compile(
    r""":(?:\\*/){2}[^\s/:@"'\\]*:([^\s/"'\\]{0,1000}|(?!\d+/)[^\s@"'\\]{0,1000}+)@(?=[\w\[/$])"""
)
_ESCAPED_LOGIN = re.compile(r"""[\w.-]{0,200}%3a(?!\d+%2f)([^\s@/"'\\]{1,1000}?)(?:@|%40)""")
# A token in place of a user's name, as Git hosts take it.
_URL_TOKEN = re.compile(r"https?://([\w-]{20,1000}+)@")
_ORACLE_PASSWORD = re.compile(r"""jdbc:oracle:\w+:\w+/([^\s@"'\\]{1,1000}+)@""")
_SIGNATURE = re.compile(r"""(?:[?&]|\\u0026)(?:sig|(?:x-amz-|x-goog-)?signature)(?:=|\\u003d)([^\s&"'\\]+)""")
_KEY_BLOCK = re.compile(rf"key-----{GAP}*+((?>[a-z0-9+/=]++{GAP}*+)++)")
_SET_COMMAND = re.compile(rf"(?:\A|[;,\"'>:\n]|\\n){GAP}*set{GAP}+(?:\w+:)?\Z")
_UPDATE = re.compile(r"(?:\b|\\[nt])update\b[^;]*\Z")
_BARE_CONTEXT = re.compile(r"(?:[?&;']|\\u002[67]|(?:conf|hivevar|define)[ =]['\"]?)\Z")
_IN_LIBPQ_STRING = re.compile(r"(?:host|hostaddr|port|user|dbname|sslmode|_timeout|application_name) ?= ?[^\s,]+ +\Z")
_HEADER_VALUE = re.compile(r""": *+(?:(?:bearer|basic|token) +)?([^\s"'\\]{1,4096}+)""")
_COOKIES = re.compile(r""": ([\w.-]++=[^\r\n"'\\]{1,4096}+)""")
_CLAUSE = re.compile(r"(?:\b|\\[nt])(select|from|options|create|alter|copy)\b")
_SQL_CLAUSE = re.compile(r"(?:\b|\\[nt])(?:select|where|join|on|and|or|when|set|having|partition)\b")
_LOOK_BACK = 400
_LONGEST_URL = 2000


def may_hold_secret(text: str) -> bool:
    """If not, neither does any piece of it, and none need be masked."""
    return "@" in text or bool(_keywords_in(text.lower()))


def secret_spans(text: str) -> list[Span]:
    """Finds the spans that hold secrets. They come in no order, and may overlap."""
    spans: list[Span] = []
    stop, is_signed, is_named, is_field = 0, False, False, False
    for index, at, end in _keywords_in(text):
        keyword = _KEYWORDS[index]
        if keyword.startswith("sig"):
            is_signed = True
        elif keyword == _ESCAPED_SCHEME:
            spans += [login.span(1)] if (login := _ESCAPED_LOGIN.match(text, end)) else []
        elif at >= stop and (keyword != "key" or _may_name_a_key(text, at)):
            start, stop = _name_around(text, at)
            name = text[start:stop]
            # Other secrets may stand between the name of a client or a function and its own.
            spans += [*_on_command_line(text, name, stop), *positions.in_call(text, start, stop)]
            if is_secret_name(name):
                is_named = True
                is_field = is_field or _NAME_FIELD.search(text, max(start - 40, 0), start) is not None
            for span in _after_name(text, start, stop):
                spans.append(span)
                stop = max(stop, span[1])
    if is_named and ("value" in text or "insert" in text):
        spans += positions.in_rows(text)
    if is_field:
        spans += _values_before_names(text)
    if is_signed:
        spans += (match.span(1) for match in _SIGNATURE.finditer(text))
    if "@" in text:
        spans += _in_urls(text)
    return spans


def _keywords_in(text: str) -> list[tuple[int, int, int]]:
    # Given `bytes` or `str` the search lets go of the GIL, and a busy thread then keeps it for milliseconds.
    return _FINDER.find_matches_as_indexes(bytearray(text, "ascii", "replace"))


def _may_name_a_key(text: str, at: int) -> bool:
    before = text[max(at - 16, 0) : at].rstrip("._- ")
    return before.endswith(SECRET_KEY_KINDS) or text.startswith("keys.", at)


def _name_around(text: str, at: int) -> Span:
    stop = _NAME_PART.match(text, at).end()  # type: ignore[union-attr]
    start = at - _NAME_PART.match(text[max(at - 200, 0) : at][::-1]).end()  # type: ignore[union-attr]
    if start and text[start - 1] == "\\":
        start = min(start + (5 if text[start] == "u" else 1), at)
    return start, stop


def _after_name(text: str, start: int, stop: int) -> Iterator[Span]:
    name = text[start:stop]
    if name == "identified":
        yield from _identified_by(text, start)
    elif name.endswith("password") and (given := _SET_PASSWORD.match(text, stop)):
        yield from _with_replaced(text, given)
    elif name in ("cookie", "set-cookie") and (cookies := _COOKIES.match(text, stop)):
        yield cookies.span(1)
    elif is_secret_name(name):
        yield from _value_of(text, start, stop)
    elif text.endswith("private ", 0, start) and (block := _KEY_BLOCK.match(text, start)):
        yield block.span(1)


def _on_command_line(text: str, client: str, at: int) -> Iterator[Span]:
    pattern = _COMMAND_LINES.get(client)
    if pattern and (option := pattern.match(text, at)) and not text.startswith("$", option.end()):
        yield from quoted_or_bare(text, option.end(), option["opening"])


def _values_before_names(text: str) -> Iterator[Span]:
    for field in _VALUE_FIELD.finditer(text):
        for span in quoted(text, field.end(), field["quote"]):
            if (named := _THEN_NAME.match(text, span[1])) and is_secret_name(named["name"]):
                yield span


def _with_replaced(text: str, opened: re.Match[str]) -> Iterator[Span]:
    """The string that `opened` ends in, and the old password if `REPLACE 'old'` follows."""
    for span in quoted(text, opened.end(), opened["opening"]):
        yield span
        if old := _REPLACE.match(text, span[1]):
            yield from quoted(text, old.end(), old["opening"])


def _in_urls(text: str) -> Iterator[Span]:
    at = text.find("@")
    while at >= 0:
        # JSON's own keys, such as "@timestamp" and "@class", are most of them.
        if text[at - 1] != '"':
            for pattern in (_URL_PASSWORD, _URL_TOKEN, _ORACLE_PASSWORD):
                yield from (match.span(1) for match in pattern.finditer(text, max(at - _LONGEST_URL, 0)))
            return
        at = text.find("@", at + 1)


def _identified_by(text: str, at: int) -> Iterator[Span]:
    if match := _IDENTIFIED.match(text, at):
        yield from _with_replaced(text, match) if match["opening"] else [match.span("bare")]


def _value_of(text: str, start: int, stop: int) -> Iterator[Span]:
    """The secret that follows the name at `start:stop`, if it is given one."""
    if xml := _XML_VALUE.match(text, stop):
        yield xml.span(1)
        return
    if pair := _THEN_VALUE.match(text, stop):
        yield from quoted(text, pair.end(), pair["quote"])
        return
    if brackets := _BRACKETS.match(text, stop):
        yield from positions.in_list(text, brackets.end())
        return
    match = _ASSIGNMENT.match(text, stop)
    assert match
    closing, operator, opening = match["closing"], match["operator"], match["opening"]
    before = text[max(start - _LOOK_BACK, 0) : start]
    is_option = text.startswith("-", start) and not text.startswith("--", match.end())
    if closing and not before.endswith((closing[-1].replace("]", "["), "u0027")):
        return  # the name merely ends a string
    if operator == "," and not (closing and opening and (is_option or _opens_pair(before))):
        return
    if text.endswith("authorization", start, stop):
        # Without a scheme it is a user's name, as in Trino's events.
        if token := SCHEME_AND_TOKEN.match(text, match.end()):
            yield token.span(1)
    elif opening:
        is_spaced = match.start("opening") > (match.end("closing") if closing else stop)
        if operator or (is_spaced and not _is_alias(text, before, match.end())):
            # In `password = "u"."password"`, the quotes hold a table's name.
            yield from (span for span in _with_replaced(text, match) if not text.startswith(f"{opening}.", span[1]))
    elif "-" in text[start:stop] and (header := _HEADER_VALUE.match(text, stop)):
        yield header.span(1)
    elif (
        not closing
        and (operator or text.startswith("--", start))
        and (bare := list(_bare(text, start, stop, match.end(), before)))
    ):
        yield from bare
    elif operator not in (None, ":") and (number := _NUMBER.match(text, match.end())):
        yield Number(*number.span())


def _is_alias(text: str, before: str, at: int) -> bool:
    """Tells a column's alias from a secret: in a select list, `token "t"` names a column."""
    clauses = _CLAUSE.findall(before)
    return bool(clauses) and clauses[-1] == "select" and "from" in text[at : at + _LOOK_BACK]


def _opens_pair(before: str) -> bool:
    """Whether a quoted name is the first of a pair: `.option("password", "x")` or `["a.b.password","x"]`."""
    return before.rstrip("\"'\\ ").endswith(("option(", "config(", "set(", "put(", "property(", "map(", "[[", "],["))


def _bare(text: str, start: int, stop: int, at: int, before: str) -> Iterator[Span]:
    """An unquoted value is a secret only where it cannot be a column: `password = u.password` stays."""
    name, between = text[start:stop], text[stop:at]
    value = BARE_VALUE.match(text, at)
    if value is None or value[0].startswith(("password(", "old_password(")) or "\n" in between or "\\n" in between:
        return
    is_tight = between in ("=", "\\u003d")
    is_property = name.count(".") > 2 or name.startswith(("fs.", "spark.", "hive.", "javax.", "--", "-d"))
    is_set = _SET_COMMAND.search(before) is not None and not _UPDATE.search(before)
    # A connection string, a shell variable or a log line: `name=value`, after a space and outside SQL.
    _, semicolon, statement = before.rpartition(";")
    # Where a list goes back further than is looked, it may be an UPDATE's.
    may_be_in_list = len(before) == _LOOK_BACK and not semicolon and statement.rstrip().endswith(",")
    is_plain = before[-1:] in ("", " ", "\n", '"', ",") and not (may_be_in_list or _SQL_CLAUSE.search(statement))
    is_setting = (is_set and ":" not in between) or (between.strip() == "=" and _IN_LIBPQ_STRING.search(before))
    if is_setting or is_property or (is_tight and (is_plain or _BARE_CONTEXT.search(before))):
        yield value.span()
