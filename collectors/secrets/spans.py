"""Finds the secrets in lower-case text: SQL, URLs, properties and commands, also as JSON or CSV escapes them."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ahocorasick_rs import BytesAhoCorasick, MatchKind

_Span = tuple[int, int]

# As Hive escapes a URL that is a partition's value.
_ESCAPED_SCHEME = "%3a%2f%2f"
# One of these, or an "@", is in every text that has a secret.
_KEYWORDS = (
    *("pass", "pwd", "secret", "token", "key", "credential", "authorization", "auth.user.info"),
    *("identified", "crypt", "hmac", "sig=", "signature=", "sig\\u003d", "signature\\u003d"),
    *("beeline ", "mysql ", "sqlplus ", "curl ", _ESCAPED_SCHEME),
)
# Of the kinds of match, only the leftmost ones search with SIMD.
_FINDER = BytesAhoCorasick([keyword.encode() for keyword in _KEYWORDS], matchkind=MatchKind.LeftmostFirst)
# Other keys are columns: `order_key`, `partition_key`.
_SECRET_KEY_KINDS = (
    *("secret", "access", "private", "api", "account", "encryption"),
    *("symmetric", "master", "sse", "signing", "shared"),
    *("aes", "enc", "crypt", "cipher", "hmac", "ssh", "ssl", "license"),
)
_SECRET_NAME = re.compile(
    rf"""(?: pass(?:word|wd|phrase) | (?<![a-z])pass | pwd | secret | token | credentials? | authorization
           | (?: {"|".join(_SECRET_KEY_KINDS)} ) [._-]? key (?: [._-]? id )?
         ) (?: [._-]? (?: value | string | json | base64 | \d+ ) )? \Z
         | azure\.account\.key\. | basic\.auth\.user\.info\Z""",
    re.VERBOSE,
)
_NAME_PART = re.compile(r"[\w.-]{0,200}")
# A space, also as JSON escapes it.
_GAP = r"(?>\s|\\{1,8}[nrt])"
_QUOTE = r"""\\{0,15}["']|\\{1,8}u0027"""
# CSV doubles a quote, as SQL does inside a string. Unless a value follows, two quotes are an empty one.
_ANY_QUOTE = rf"""(?:""|'')(?=[^\s,;)}}\]"'\\])|{_QUOTE}"""
_OPENING = rf"""(?:[ebnr](?=\\*['"]))?(?P<opening>{_ANY_QUOTE}|\$\$)"""
_ASSIGNMENT = re.compile(
    rf"""(?P<closing>""|''|{_QUOTE}|`)?{_GAP}*+(?P<operator>=>|:=|[=:,]|\\+u003d)?{_GAP}*+(?:{_OPENING})?"""
)
_XML_VALUE = re.compile(rf"</name>{_GAP}*+<value>([^<\"]*+)</value>")
# {"name": "DB_PASSWORD", "value": "x"}
_JSON_VALUE = re.compile(r"""(?P<quote>""|\\*")\s*,\s*(?P=quote)value(?P=quote)\s*:\s*(?P=quote)""")
# What stands between a client's name and the password on its command line.
_BEFORE_PASSWORD = {
    "beeline": rf"{_GAP}-p +",
    "mysql": rf"{_GAP}-p(?!\s)",
    "sqlplus": r" \w+/",
    "curl": rf"""{_GAP}(?:-u|--user) +(?:{_QUOTE})?[\w.@-]+:""",
}
_COMMAND_LINES = {
    client: re.compile(rf"(?:\\\n|[^\n]){{0,1000}}?{before}(?P<opening>{_QUOTE})?")
    for client, before in _BEFORE_PASSWORD.items()
}
_IDENTIFIED = re.compile(
    rf"identified{_GAP}+(?:with{_GAP}+\S{{1,60}}?{_GAP}+)?(?:by|as){_GAP}+(?:(?:password|values){_GAP}+)?"
    rf"(?:{_OPENING}|(?P<bare>[\w$#]{{1,200}})(?={_GAP}*(?:;|\Z|\\*\"|default|account|profile)))"
)
_BARE_VALUE = re.compile(r"""\{[^{}\n"\\]{1,200}\}(?=;)|(?>[^\s"'\\;&]|\\+(?:/|u003d)){1,4096}+""")
SCHEME_AND_TOKEN = re.compile(r"(?:bearer|basic|token) +([\w.~+/=-]{6,})")
_URL_PASSWORD = re.compile(
    r""":(?:\\*/){2}[^\s/:@"'\\]*:([^\s/"'\\]{0,1000}|(?!\d+/)[^\s@"'\\]{0,1000}+)@(?=[\w\[/$])"""
)
_ESCAPED_LOGIN = re.compile(r"""[\w.-]{0,200}%3a(?!\d+%2f)([^\s@/"'\\]{1,1000}?)(?:@|%40)""")
# A token in place of a user's name, as Git hosts take it.
_URL_TOKEN = re.compile(r"https?://([\w-]{20,1000}+)@")
_ORACLE_PASSWORD = re.compile(r"""jdbc:oracle:\w+:\w+/([^\s@"'\\]{1,1000}+)@""")
_SIGNATURE = re.compile(r"""(?:[?&]|\\u0026)(?:sig|(?:x-amz-|x-goog-)?signature)(?:=|\\u003d)([^\s&"'\\]+)""")
_KEY_BLOCK = re.compile(rf"key-----{_GAP}*+((?>[a-z0-9+/=]++{_GAP}*+)++)")
# Functions that take their key by position: aes_encrypt, pgp_sym_decrypt, encryptbypassphrase, hmac_sha256.
_CIPHER = re.compile(r"(?:\A|_|\.)(?:(?:en|de)?crypt(?:by\w+|_(?:raw|bytes|string|iv|bytea|mysql))?|hmac(?:_\w+)?)\Z")
# BigQuery's take the key first.
_KEYSET_FUNCTIONS = ("aead.", "keys.", "deterministic_", "dlp_")
_CALL = re.compile(rf"{_GAP}*+\(")
_IN_CALL = re.compile(rf"(?P<opening>{_ANY_QUOTE})|[(),;]")
_LONGEST_CALL = 4000
_DEEPEST_CALL = 20
_SET_COMMAND = re.compile(rf"(?:\A|[;,\"'>:\n]|\\n){_GAP}*set{_GAP}+(?:\w+:)?\Z")
_UPDATE = re.compile(r"(?:\b|\\[nt])update\b[^;]*\Z")
_BARE_CONTEXT = re.compile(r"(?:[?&;']|\\u002[67]|(?:conf|hivevar|define)[ =]['\"]?|(?:host|user|dbname)=\S+ )\Z")
_CLAUSE = re.compile(r"(?:\b|\\[nt])(select|from|options|create|alter|copy)\b")
_SQL_CLAUSE = re.compile(r"(?:\b|\\[nt])(?:select|where|join|on|and|or|when|set|having|partition)\b")
_AFTER_JSON_STRING = re.compile(r'\s*(?:[,:]\s*["{\[]|[}\]]+(?:[,\s]|\Z))')
_LOOK_BACK = 400
_LONGEST_URL = 2000


def may_hold_secret(text: str) -> bool:
    """If not, neither does any piece of it, and none need be masked."""
    return "@" in text or bool(_keywords_in(text.lower()))


def is_secret_name(name: str) -> bool:
    return len(name) < _LOOK_BACK and _SECRET_NAME.search(name) is not None


def secret_spans(text: str) -> list[_Span]:
    """In no order, and they may overlap."""
    spans: list[_Span] = []
    stop, is_signed = 0, False
    for index, at, end in _keywords_in(text):
        keyword = _KEYWORDS[index]
        if keyword.startswith("sig"):
            is_signed = True
        elif keyword == _ESCAPED_SCHEME:
            spans += [login.span(1)] if (login := _ESCAPED_LOGIN.match(text, end)) else []
        elif at >= stop and (keyword != "key" or _may_name_a_key(text, at)):
            start, stop = _name_around(text, at)
            for span in _after_name(text, start, stop):
                spans.append(span)
                # Other secrets may stand between a client's name and its password.
                stop = stop if keyword.endswith(" ") else max(stop, span[1])
    if is_signed:
        spans += (match.span(1) for match in _SIGNATURE.finditer(text))
    if "@" in text:
        spans += _in_urls(text)
    return spans


def _keywords_in(text: str) -> list[tuple[int, int, int]]:
    # Given `bytes` or `str` the search lets go of the GIL, and a busy thread then keeps it for milliseconds.
    return _FINDER.find_matches_as_indexes(bytearray(text, "ascii", "replace"))


def _may_name_a_key(text: str, at: int) -> bool:
    before = text[max(at - 12, 0) : at].rstrip("._- ")
    return before.endswith(_SECRET_KEY_KINDS) or text.startswith("keys.", at)


def _name_around(text: str, at: int) -> _Span:
    stop = _NAME_PART.match(text, at).end()  # type: ignore[union-attr]
    start = at - _NAME_PART.match(text[max(at - 200, 0) : at][::-1]).end()  # type: ignore[union-attr]
    if start and text[start - 1] == "\\":
        start = min(start + (5 if text[start] == "u" else 1), at)
    return start, stop


def _after_name(text: str, start: int, stop: int) -> Iterator[_Span]:
    name = text[start:stop]
    if name == "identified":
        yield from _identified_by(text, start)
    elif name in _COMMAND_LINES:
        if (option := _COMMAND_LINES[name].match(text, stop)) and not text.startswith("$", option.end()):
            yield from _quoted_or_bare(text, option.end(), option["opening"])
    elif (call := _CALL.match(text, stop)) and (name.startswith("keys.") or _CIPHER.search(name)):
        yield from _literals_of_call(text, call.end(), key_is_first=name.startswith(_KEYSET_FUNCTIONS))
    elif _SECRET_NAME.search(name):
        yield from _value_of(text, start, stop)
    elif text.endswith("private ", 0, start) and (block := _KEY_BLOCK.match(text, start)):
        yield block.span(1)


def _in_urls(text: str) -> Iterator[_Span]:
    at = text.find("@")
    while at >= 0:
        # JSON's own keys, such as "@timestamp" and "@class", are most of them.
        if text[at - 1] != '"':
            for pattern in (_URL_PASSWORD, _URL_TOKEN, _ORACLE_PASSWORD):
                yield from (match.span(1) for match in pattern.finditer(text, max(at - _LONGEST_URL, 0)))
            return
        at = text.find("@", at + 1)


def _literals_of_call(text: str, at: int, key_is_first: bool) -> Iterator[_Span]:
    """Every string among the arguments, as the key's place differs by engine. Lineage needs none of them."""
    depth, limit = 1, at + _LONGEST_CALL
    # Double quotes make a name in some dialects and a string in others. The first argument tells which.
    in_first, quotes_are_names = not key_is_first, False
    while 0 < depth <= _DEEPEST_CALL and (token := _IN_CALL.search(text, at, limit)) and token[0] != ";":
        at = token.end()
        if quote := token["opening"]:
            span = next(_quoted(text, at, quote), None)
            if span is None or not text.startswith(quote, span[1]):
                yield from filter(None, [span])
                return
            at = span[1] + len(quote)
            is_double = quote.endswith('"')
            quotes_are_names |= is_double and (in_first or text.startswith(".", at))
            if not (is_double and (quotes_are_names or text[token.start() - 1] == ".")):
                yield span
        elif token[0] == ",":
            in_first = in_first and depth > 1
        else:
            depth += 1 if token[0] == "(" else -1


def _identified_by(text: str, at: int) -> Iterator[_Span]:
    if match := _IDENTIFIED.match(text, at):
        yield from _quoted(text, match.end(), match["opening"]) if match["opening"] else [match.span("bare")]


def _value_of(text: str, start: int, stop: int) -> Iterator[_Span]:
    """The secret that follows the name at `start:stop`, if it is given one."""
    if xml := _XML_VALUE.match(text, stop):
        yield xml.span(1)
        return
    if pair := _JSON_VALUE.match(text, stop):
        yield from _quoted(text, pair.end(), pair["quote"])
        return
    match = _ASSIGNMENT.match(text, stop)
    assert match
    closing, operator, opening = match["closing"], match["operator"], match["opening"]
    before = text[max(start - _LOOK_BACK, 0) : start]
    if closing and not before.endswith((closing[-1], "u0027")):
        return  # the name merely ends a string
    if operator == "," and not (closing and opening and _opens_pair(before)):
        return
    if text.endswith("authorization", start, stop):
        # Without a scheme it is a user's name, as in Trino's events.
        if token := SCHEME_AND_TOKEN.match(text, match.end()):
            yield token.span(1)
    elif opening:
        is_spaced = match.start("opening") > (match.end("closing") if closing else stop)
        if operator or (is_spaced and not _is_alias(text, before, match.end())):
            yield from _quoted(text, match.end(), opening)
    elif not closing and (operator or text.startswith("--", start)):
        yield from _bare(text, start, stop, match.end(), before)


def _is_alias(text: str, before: str, at: int) -> bool:
    """In a select list, `token "t"` names a column."""
    clauses = _CLAUSE.findall(before)
    return bool(clauses) and clauses[-1] == "select" and "from" in text[at : at + _LOOK_BACK]


def _opens_pair(before: str) -> bool:
    """Whether a quoted name is the first of a pair: `.option("password", "x")` or `["a.b.password","x"]`."""
    return before.rstrip("\"'\\ ").endswith(("option(", "config(", "set(", "put(", "property(", "map(", "[[", "],["))


def _quoted(text: str, start: int, quote: str) -> Iterator[_Span]:
    """To the quote's twin. Inside JSON, its own unescaped quote ends the search, as the text was cut."""
    if quote == '"' and _AFTER_JSON_STRING.match(text, start):
        return
    at = start
    while (stop := text.find(quote, at, start + 16384)) >= 0:
        inside = text[start:stop]
        backslashes = len(inside) - len(inside.rstrip("\\"))
        at = stop + len(quote)
        if backslashes % (2 * len(quote)) if quote.endswith('"') else backslashes % 4 in (1, 2):
            continue
        if quote == "'" and text.startswith("'", at):
            at += 1
            continue
        if quote in ('"', '""') or not _leaves_json_string(inside):
            yield start, stop
            return
        break
    if bare := _BARE_VALUE.match(text, start):
        yield bare.span()


def _quoted_or_bare(text: str, start: int, quote: str | None) -> Iterator[_Span]:
    if quote:
        yield from _quoted(text, start, quote)
    elif bare := _BARE_VALUE.match(text, start):
        yield bare.span()


def _leaves_json_string(value: str) -> bool:
    return re.search(r'(?<!\\)(?:\\\\)*"\s*(?:,\s*["{]|[}\]])', value) is not None


def _bare(text: str, start: int, stop: int, at: int, before: str) -> Iterator[_Span]:
    """An unquoted value is a secret only where it cannot be a column: `password = u.password` stays."""
    name, between = text[start:stop], text[stop:at]
    value = _BARE_VALUE.match(text, at)
    if value is None or "\n" in between or "\\n" in between:
        return
    is_tight = between in ("=", "\\u003d")
    is_property = name.count(".") > 2 or name.startswith(("fs.", "spark.", "hive.", "javax.", "--", "-d"))
    is_set = _SET_COMMAND.search(before) is not None and not _UPDATE.search(before)
    # A connection string, a shell variable or a log line: `name=value`, after a space and outside SQL.
    _, semicolon, statement = before.rpartition(";")
    # Where a list goes back further than is looked, it may be an UPDATE's.
    may_be_in_list = len(before) == _LOOK_BACK and not semicolon and statement.rstrip().endswith(",")
    is_plain = before[-1:] in ("", " ", "\n", '"', ",") and not (may_be_in_list or _SQL_CLAUSE.search(statement))
    if (":" not in between and is_set) or is_property or (is_tight and (is_plain or _BARE_CONTEXT.search(before))):
        yield value.span()
