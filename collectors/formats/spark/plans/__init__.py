"""Reads lineage from the plans that Spark prints."""
