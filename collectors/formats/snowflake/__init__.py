"""Snowflake's query and access history."""
