"""Formats that an engine logs about the statements it ran."""
