"""The read queries that the command line, the TUI, the reports and /metrics share, so that they cannot disagree."""
