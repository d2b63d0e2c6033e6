"""Takes the literals out of SQL, and out of the messages and names that quote it.

The text may be broken, cut off, or in another dialect than was configured. So no dialect is assumed: what any of
them takes for a literal or a comment is left out, and where they would disagree, the text is cut short.
"""

import re

_VERBS = (
    "select|with|insert|replace|upsert|merge|update|delete|from|values|create|alter|drop|truncate|rename|load|copy"
    "|unload|import|export|call|exec|execute|declare|begin|do|if|while|for|loop|set|use|grant|revoke|comment|analyze"
    "|optimize|vacuum|refresh|cache|explain|msck|restore|apply|prepare|show|describe"
)
# The second form is for a mistyped verb.
_STATEMENT = re.compile(rf"[\s(]*+(?:(?:{_VERBS})\b|[a-z]++ (?:into|overwrite|table|view) )", re.IGNORECASE)
# Where SQL begins inside other text. A verb alone would also fit plain English.
_EMBEDDED = re.compile(
    r"""\b(?: select[\s('"*] | (?:insert|replace|merge)\s+(?:into|overwrite)\b | update\s+(?:\S{1,200}\s+){1,3}set\b
            | delete\s+from\b | (?:create|alter|drop)\s+(?:\w+\s+){0,4}(?:table|view|user|function|procedure)\b
            | (?:call\s+[\w.]{1,200}|values|partition|with\s+\w+\s+as)\s*\( | (?:where|and)\s+[\w.]{1,200}\s*[=<>]
            | copy\s+\S{1,200}\s+from\b | copy\s+into\b | load\s+data\b | (?-i:SET|EXEC|EXECUTE)\s | set\s+[\w.:]+=
        ) | (?<!\S)(?:--\s|/\*[\s+])""",
    re.IGNORECASE | re.VERBOSE,
)
_TOKEN = re.compile(
    r"""(?P<comment> --[^\n]*+ | (?:\#|//)[^\n'"`]*+(?![^\n]) | /\*(?>[^*/]++|\*(?!/)|/(?!\*))*+\*/ )
      | (?P<string> (?:[benrx]|br|rb|u&|_\w++|date|timestamp)?
            (?: '(?!'')(?>[^'\\]++|''|\\[^'])*+' | "(?!"")(?>[^"\\]++|""|\\[^"])*+" | `[^`]*+` ) (?!\w)
          | (?P<tag>\$(?:[a-z_]\w*+)?\$) .*? (?P=tag) )
      | (?P<value> (?<![\w.+-])[\w.+-]++@[\w.-]++ | \d[\w.]*+ )
      | (?P<doubt> \w*+['"`‘’“”„«»「」＇＂] | /\* | \*/ | \{\# | \$\w*+\$ | \.\.\. | … | \# | // )
      | (?P<end> ; | (?<=format\s)(?:csv|tsv|json|tabseparated)\w*+ )
      | (?P<code> (?:into|from|join|table|update)\s++\#++\w++ | \w[\w$]*+ | \s++ | . )""",
    re.IGNORECASE | re.VERBOSE | re.DOTALL,
)
_QUOTED_NAME = re.compile(r'`[\w.$-]+`|"[\w$]+"')
_BEFORE_A_TABLE = ("into", "table", "view", "join", "update")
# A setting's value needs no quotes.
_SETTING = re.compile(r"(set [\w.:@-]++ ?=?).+", re.IGNORECASE)

_OPENING_QUOTE = re.compile(r"""(?<!\w)b?(?P<quote>['"])""")
# What follows an exception's class is not linemon's own text, and sqlglot names some tokens without quotes.
_UNQUOTED_VALUE = re.compile(
    rf"""(\A[A-Z]\w*+:|unknown\ option|expected\ value\ for|aggregation\ function|schema\ constraint)\ .*
       | (begins\ with)\ (?!(?i:{_VERBS})\b)\w+ | (value)\ -?\d[\d.]*""",
    re.VERBOSE | re.DOTALL,
)
# A bracket after a word and a space is more often part of a real name: `Revenue (USD)`.
_EXPRESSION = re.compile(
    r"""(?<!\w\ )\((?!\*\)) | \([^()]*[=<>'"] | (?<!\w)['"] | (?<=\bcase\ )when\b | (?<=[-+*/=<>]\ )\d | [=<>]""",
    re.IGNORECASE | re.VERBOSE,
)


def shape(statement: str) -> str:
    """Gives a statement on one line, with `?` for each literal and no comments.

    Gives "" if the text does not begin as a statement does, as it may then be a piece from inside a string.
    """
    shown = _without_literals(statement)
    if not _STATEMENT.match(shown):
        return ""
    return f"{setting[1]} ?" if (setting := _SETTING.fullmatch(shown)) else shown


def with_sql_as_shape(text: str) -> str:
    """For a job's name or a source's error, which may hold a statement or the start of one."""
    sql = _EMBEDDED.search(text)
    if sql is None:
        return text
    if _STATEMENT.match(text):
        return shape(text)
    before, rest = text[: sql.start()], text[sql.start() :]
    # The statement may begin earlier than it was recognised, or stand inside quotes.
    if opening := re.search(r"""(?<!\w)['"]|--|/\*|\#""", before):
        return before[: opening.start()] + "…"
    return before + (shape(rest) or _without_literals(rest) or "…")


def without_values(message: str) -> str:
    """A failure's message, with `?` for what it quotes. A quoted value may hold quotes, so all become one."""
    if opening := _OPENING_QUOTE.search(message):
        last = max(map(message.rfind, "'\""))
        is_closed = last >= opening.end() and message[last] == opening["quote"]
        message = message[: opening.start()] + "?" + (message[last + 1 :] if is_closed else "")
    return _UNQUOTED_VALUE.sub(lambda found: f"{found[1] or found[2] or found[3]} ?", message)


def without_expression(column: str) -> str:
    """An engine names a column without an alias after its expression. Spark leaves the quotes off its strings."""
    found = _EXPRESSION.search(column)
    if found is None:
        return column
    return column[: found.start()] + ("(?)" if found[0].startswith("(") else "?")


def _without_literals(text: str) -> str:
    """Masks literals up to the first semicolon.

    If the scan is in doubt, any string may have been misread, so the result ends at the first one.
    """
    pieces: list[str] = []
    first_string = end = None
    word = ""
    for token in _TOKEN.finditer(text):
        kind, piece = token.lastgroup, token[0]
        if kind == "doubt":
            stop = min(at for at in (first_string, end, len(pieces)) if at is not None)
            return " ".join("".join([*pieces[:stop], "…"]).split())
        if kind == "end" and end is None:
            end = len(pieces)
        elif kind == "comment":
            piece = " "
        elif kind == "value":
            piece = "?"
        elif kind == "string" and not _is_name(token, word):
            first_string = len(pieces) if first_string is None else first_string
            piece = "?"
        pieces.append(piece)
        word = piece.strip().lower() or word
    return " ".join("".join(pieces[:end]).split())


def _is_name(token: re.Match[str], word_before: str) -> bool:
    """Double quotes make a string in some dialects, so they hold a name only where no string can stand."""
    if not _QUOTED_NAME.fullmatch(token[0]):
        return False
    is_dotted = word_before == "." or token.string.startswith(".", token.end())
    return token[0][0] == "`" or is_dotted or word_before in _BEFORE_A_TABLE
