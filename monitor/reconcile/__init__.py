"""Reconciling: pure functions of one dataset's facts, the rules and the time."""

from monitor.reconcile.judge import judge

__all__ = ["judge"]
