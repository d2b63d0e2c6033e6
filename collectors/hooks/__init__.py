"""Formats that an engine's hook or listener sends."""
