"""The types and small rules that every layer of the monitor uses."""
