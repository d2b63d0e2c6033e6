"""Takes alerts and reports from a stored outbox to their receivers, at least once."""
