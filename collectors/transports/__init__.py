"""Transports fetch records and keep a cursor. They know no format's meaning."""
