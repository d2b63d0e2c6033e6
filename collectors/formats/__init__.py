"""The built-in formats, with a folder for each system. No system's folder imports another's."""
