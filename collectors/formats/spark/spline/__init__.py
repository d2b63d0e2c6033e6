"""The messages of the Spline agent for Spark."""
