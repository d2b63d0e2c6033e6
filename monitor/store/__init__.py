"""The store: the only place where linemon's processes meet."""

from monitor.store.database import Store

__all__ = ["Store"]
