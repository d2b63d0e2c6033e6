"""Decides when collection has stopped, and keeps one incident for each outage."""
