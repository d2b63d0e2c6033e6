"""Tables of past figures, which outlive the records that they came from."""
