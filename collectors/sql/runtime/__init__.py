"""Runs the analyser quickly and safely, with a cache, worker processes and session state."""
