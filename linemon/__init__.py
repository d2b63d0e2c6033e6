"""A lineage health monitor."""
