"""Redshift's query history."""
