"""The reconciled lineage in other tools' formats."""
