"""A dbt project's manifest, and the results and logs of its runs."""
