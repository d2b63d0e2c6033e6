"""YARN's container logs and MapReduce's job history."""
