"""The weekly coverage report."""
