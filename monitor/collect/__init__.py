"""Collecting: from a source's transport, through its decoder and the SQL engine, into the store."""

from monitor.collect.runner import Outcome, Runner

__all__ = ["Outcome", "Runner"]
