"""`linemon.toml`: what it means, and how it is read."""

from monitor.config.load import find_config, load_config
from monitor.config.model import Config, Server, Source

__all__ = ["Config", "Server", "Source", "find_config", "load_config"]
