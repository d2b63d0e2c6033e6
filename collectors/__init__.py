"""Turns what engines and repositories write into facts. Knows no store."""
