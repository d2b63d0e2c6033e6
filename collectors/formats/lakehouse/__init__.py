"""Table formats that keep a log of their own commits."""
