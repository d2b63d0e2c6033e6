"""The `path` transport, which reads files on this machine or through fsspec."""
