"""Stores facts, reconciles them, and answers the queries that every front end shares."""
