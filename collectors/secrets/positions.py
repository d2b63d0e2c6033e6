"""Finds the secrets that only their position gives away: a function's arguments, and the values of an INSERT."""

import re
from collections.abc import Iterator

from collectors.secrets.names import is_secret_name
from collectors.secrets.quoting import ANY_QUOTE, GAP, LONG_NUMBER, Number, Span, quoted

# Functions that take their key by position: aes_encrypt, pgp_sym_decrypt, encryptbypassphrase, hmac_sha256.
_CIPHER = re.compile(r"(?:\A|_|\.)(?:(?:en|de)?crypt(?:by\w+|_(?:raw|bytes|string|iv|bytea|mysql))?|hmac(?:_\w+)?)\Z")
# BigQuery's take the key first.
_KEYSET_FUNCTIONS = ("aead.", "keys.", "deterministic_", "dlp_")
_CALL = re.compile(rf"{GAP}*+\(")
_IN_CALL = re.compile(rf"(?P<opening>{ANY_QUOTE})|[(),;]")
_LONGEST_CALL = 4000
_DEEPEST_CALL = 20

# The arguments that may be credentials, counted from 0. A table function and the engine of the same name differ by
# one, so both places are masked. See https://clickhouse.com/docs/sql-reference/table-functions.
_OBJECT_STORES = ("s3", "s3queue", "gcs", "cosn", "oss", "iceberg", "icebergs3", "deltalake", "hudi")
_CREDENTIALS = {
    **dict.fromkeys(("mysql", "postgresql", "mongodb", "remote", "remotesecure"), (3, 4)),
    **dict.fromkeys(("materializedmysql", "materializedpostgresql"), (3, 4)),
    **dict.fromkeys(("azureblobstorage", "azurequeue", "icebergazure", "deltalakeazure"), (4,)),
    **dict.fromkeys(_OBJECT_STORES, (1, 2, 3)),
    "redis": (2, 4),
    "externaldistributed": (5,),
    # OPENROWSET('provider', 'server'; 'user'; 'password', 'query')
    "openrowset": (),
}
# T-SQL calls these without brackets.
_PROCEDURES = {"sp_addlinkedsrvlogin": (4,), "sp_addlogin": (1,), "sp_password": (0, 1)}
_LONGEST_LOGIN = 600
FUNCTION_KEYWORDS = (
    *(f"{name}(" for name in (*_CREDENTIALS, "cluster") if not name.startswith(("materialized", "icebergs3"))),
    *(f"{name} (" for name in ("postgresql", "remote", "s3", "openrowset")),
    "sp_addl",
)
# An object store's credentials are optional, and the format follows them.
_FORMAT = re.compile(
    r"(?:csv|tsv|tabseparated|json)(?:compact|strings|raw|eachrow|lines|asstring|withnames|andtypes)*"
    r"|parquet|orc|avro|arrow|native|rowbinary|lineasstring|auto|nosign"
)
_ROWSET_LOGIN = re.compile(rf"[^;]{{0,500}}+;{GAP}*+n?(?:{ANY_QUOTE})[^;]{{0,200}}+;{GAP}*+n?(?P<opening>{ANY_QUOTE})")
_COLUMN_LIST = re.compile(rf"\(([^();]++)\){GAP}*+(?:values?{GAP}*+(?:row{GAP}*+)?\(|(?P<select>select)\b)")
_NEXT_ROW = re.compile(rf"{GAP}*+,{GAP}*+(?:row{GAP}*+)?\(")
_COLUMN_NOISE = re.compile(rf"""{GAP}|[\\"`\[\]]""")
_IN_LIST = re.compile(
    rf"(?P<opening>{ANY_QUOTE}|\$\$)|(?P<number>{LONG_NUMBER})|[()\[\],;]|/\*[^*]*+\*/|(?:\b|\\[nt])from\b"
)


def in_call(text: str, start: int, stop: int) -> list[Span]:
    """The secrets among the arguments, if the name at `start:stop` is that of a function that takes one."""
    name = text[start:stop]
    if places := _PROCEDURES.get(name.rpartition(".")[2]):
        return [span for place, span in _literals(text, stop, stop + _LONGEST_LOGIN)[0] if place in places]
    if not (call := _CALL.match(text, stop)):
        return []
    if name.startswith("keys.") or _CIPHER.search(name):
        return list(_literals_of_call(text, call.end(), key_is_first=name.startswith(_KEYSET_FUNCTIONS)))
    if name == "openrowset" and (login := _ROWSET_LOGIN.match(text, call.end())):
        return list(quoted(text, login.end(), login["opening"]))
    return list(_credentials(text, name, call.end()))


def in_list(text: str, at: int) -> list[Span]:
    """Every literal up to the bracket that closes the one before `at`."""
    return [span for _, span in _literals(text, at, at + _LONGEST_CALL)[0]]


def in_rows(text: str) -> Iterator[Span]:
    """The values for columns with a secret's name: `INSERT INTO t (id, password) VALUES (1, 'x'), (2, 'y')`."""
    at = 0
    while insert := _COLUMN_LIST.search(text, at):
        columns = _COLUMN_NOISE.sub("", insert[1]).split(",")
        places = {place for place, column in enumerate(columns) if is_secret_name(column)}
        at = insert.end()
        row: re.Match[str] | None = insert
        while places and row:
            literals, at = _literals(text, row.end(), len(text))
            yield from (span for place, span in literals if place in places)
            row = None if insert["select"] else _NEXT_ROW.match(text, at)


def _credentials(text: str, name: str, at: int) -> Iterator[Span]:
    function = name.removesuffix("cluster")
    if not (places := _CREDENTIALS.get(function)):
        return
    # A cluster's name comes before the usual arguments.
    shift = function != name
    for place, span in _literals(text, at, at + _LONGEST_CALL)[0]:
        if function in _OBJECT_STORES and _FORMAT.fullmatch(text, *span):
            return
        if place - shift in places:
            yield span


def _literals(text: str, at: int, limit: int) -> tuple[list[tuple[int, Span]], int]:
    """The literals in a list, each with the position of its item, and where the list ends.

    Those of a subquery's FROM and later clauses are left out, as they may name its tables.
    """
    found: list[tuple[int, Span]] = []
    place, depth, query_depth = 0, 1, 0
    while 0 < depth <= _DEEPEST_CALL and (token := _IN_LIST.search(text, at, limit)) and token[0] != ";":
        at, span = token.end(), None
        if quote := token["opening"]:
            span = next(quoted(text, at, quote), None)
            if span is None or not text.startswith(quote, span[1]):
                found += [(place, span)] if span else []
                break
            at = span[1] + len(quote)
            if text.startswith(".", at) or text[token.start() - 1] == ".":
                continue
        elif token["number"]:
            span = Number(*token.span())
        elif token[0].endswith("from"):
            if depth == 1:
                break
            query_depth = query_depth or depth
        elif token[0] == ",":
            place += depth == 1
        else:
            depth += (token[0] in "([") - (token[0] in ")]")
            query_depth = query_depth if depth >= query_depth else 0
        if span and not query_depth:
            found.append((place, span))
    return found, at


def _literals_of_call(text: str, at: int, key_is_first: bool) -> Iterator[Span]:
    """Every string among the arguments, as the key's place differs by engine. Lineage needs none of them."""
    depth, limit = 1, at + _LONGEST_CALL
    # Double quotes make a name in some dialects and a string in others. The first argument tells which.
    in_first, quotes_are_names = not key_is_first, False
    while 0 < depth <= _DEEPEST_CALL and (token := _IN_CALL.search(text, at, limit)) and token[0] != ";":
        at = token.end()
        if quote := token["opening"]:
            span = next(quoted(text, at, quote), None)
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
