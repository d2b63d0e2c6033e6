"""Formats in which a warehouse lists what exists."""
