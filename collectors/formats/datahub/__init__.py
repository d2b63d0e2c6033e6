"""The lineage that a DataHub catalog shows."""
