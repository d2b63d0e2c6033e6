"""Platforms, faults and ordinary quirks for the simulator, with which the alerts are measured."""
