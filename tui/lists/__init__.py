"""One list for each kind of row, with the keys that act on it, so that they mean the same on every screen."""
