"""The SQL in a repository's SQL files, Python jobs, notebooks and shell scripts."""
