"""BigQuery's job history."""
