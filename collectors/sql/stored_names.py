"""Spells a name from a warehouse's own catalog as the SQL engine spells it."""

from collectors.sql.dialects import dialect_named


def stored_name(name: str, dialect: str) -> str:
    """Gives a name in lower case, unless the engine would take that for another name."""
    folds_to = dialect_named(dialect).folds_to
    return name if folds_to == "lower" or (folds_to and name != name.upper()) else name.lower()
