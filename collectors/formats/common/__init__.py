"""Helpers that the formats of several systems use."""
