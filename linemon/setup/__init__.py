"""Setting linemon up: finding sources, writing a config, and trying it."""
