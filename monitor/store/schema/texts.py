"""Text columns that take any string, and sort and compare it alike on both databases."""

from typing import Any

import sqlalchemy
from sqlalchemy import Dialect, TypeDecorator
from sqlalchemy.types import TypeEngine

from monitor.model.text import shortened, storable


class Text(TypeDecorator[str]):
    impl = sqlalchemy.Text
    cache_ok = True
    fitted = staticmethod(storable)

    def load_dialect_impl(self, dialect: Dialect) -> TypeEngine[Any]:
        # Text sorts by its bytes, as in SQLite and Python. That also keeps indexes valid when the server's locales are
        # upgraded.
        return sqlalchemy.Text(collation="C" if dialect.name == "postgresql" else None)

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and self.fitted(value)


class ShortText(Text):
    """The type of text in a key or an index, and of text that is compared with such."""

    cache_ok = True
    fitted = staticmethod(shortened)
