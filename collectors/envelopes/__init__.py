"""Reads any format's lines out of the records that Filebeat, Logstash and Flume wrap them in."""

from collectors.envelopes.shippers import SHIPPERS
from collectors.envelopes.wrapper import Enveloped, can_wrap, wrap

__all__ = ["SHIPPERS", "Enveloped", "can_wrap", "wrap"]
