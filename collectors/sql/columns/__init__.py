"""Resolves each column of a query to the table columns that it comes from."""
