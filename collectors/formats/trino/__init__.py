"""Trino's and Presto's listener events and query lists."""
