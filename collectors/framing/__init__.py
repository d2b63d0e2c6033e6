"""Decompresses bytes, and cuts them into records: lines, JSON values or CSV rows."""
