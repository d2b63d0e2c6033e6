"""A lineage health monitor.

The names below are linemon's whole public Python interface: what a package needs to add a format, through the
`linemon.formats` entry point. Everything else, in this package and the others, may change in any release.
"""

from linemon import _own_packages  # noqa: F401

# isort: split
from collectors.model.facts import (
    Basis,
    Contents,
    Fact,
    Failure,
    Inventory,
    Kind,
    Lineage,
    Method,
    Observation,
    Origin,
    Partitions,
    Read,
    Skip,
    Sql,
    SqlUse,
    Status,
    Write,
)
from collectors.model.format import Capability, Format, Framing, NoOptions, NoState, Settings
from collectors.model.records import Record

__all__ = [
    "Basis",
    "Capability",
    "Contents",
    "Fact",
    "Failure",
    "Format",
    "Framing",
    "Inventory",
    "Kind",
    "Lineage",
    "Method",
    "NoOptions",
    "NoState",
    "Observation",
    "Origin",
    "Partitions",
    "Read",
    "Record",
    "Settings",
    "Skip",
    "Sql",
    "SqlUse",
    "Status",
    "Write",
]
