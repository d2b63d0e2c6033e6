"""Spark's event log, and the events of its Kyuubi and Spline plug-ins."""
