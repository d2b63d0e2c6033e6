"""The HTTP side of `linemon run`."""
