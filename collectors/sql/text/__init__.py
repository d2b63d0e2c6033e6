"""Works on SQL without parsing it. Only this package knows how comments and quotes are written."""
