"""Any table of executed statements."""
