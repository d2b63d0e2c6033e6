"""Formats that declare lineage: SQL and models as kept in a repository."""
