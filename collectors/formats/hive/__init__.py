"""Hive's lineage hook, server log and metastore."""
