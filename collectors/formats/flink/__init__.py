"""Flink's logs and compiled plans."""
