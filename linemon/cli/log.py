"""The log on standard error, for `run` and for `--verbose`."""

import logging
import time

from monitor.model.text import escape_controls


class _SafeFormatter(logging.Formatter):
    converter = staticmethod(time.gmtime)

    def format(self, record: logging.LogRecord) -> str:
        """A traceback ends in an error's own message, which may quote a password."""
        from collectors.secrets import mask

        return escape_controls(mask(super().format(record)))


def log_to_stderr(level: int) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_SafeFormatter("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%dT%H:%M:%SZ"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    for package in ("monitor", "collectors"):
        logger = logging.getLogger(package)
        logger.setLevel(min(level, logger.getEffectiveLevel()))
    # APScheduler warns of each time that a long pass overlaps, which is by design.
    logging.getLogger("apscheduler").setLevel(logging.ERROR)
