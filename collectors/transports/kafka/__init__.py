"""The `kafka` transport."""
