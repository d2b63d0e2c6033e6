"""OpenLineage events, and the Marquez catalog that is built from them."""
