"""A warehouse's own list of its tables, views and columns."""
