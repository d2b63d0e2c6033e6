"""Turns SQL text into tokens and sqlglot trees."""
