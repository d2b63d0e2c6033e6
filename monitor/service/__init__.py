"""`linemon run`, and the backend that the front ends call."""
