"""`linemon review`: what a change to the repositories does to lineage."""
