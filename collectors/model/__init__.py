"""The types that all of linemon shares: records, facts, names, times and the contract of a format."""
