"""Reconciling: pure functions of one dataset's facts, the rules and the time. It starts at `judge.judge`."""
