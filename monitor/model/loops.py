"""What the service's endless loops have in common."""

import logging
from collections.abc import Callable

from collectors.model.records import SourceError
from collectors.secrets import mask
from monitor.model.errors import StoreError

log = logging.getLogger(__name__)


class LoopGuard:
    """Runs a step of an endless loop, and logs each new fault once."""

    def __init__(self, step: Callable[[], object], subject: str = "") -> None:
        self._step = step
        self._prefix = subject and f"{subject}: "
        self.fault = ""
        self.is_store_fault = False

    def __call__(self) -> None:
        try:
            self._step()
        except Exception as error:  # the monitor must be the last thing to fail
            fault = mask(str(error)) or type(error).__name__
            if fault != self.fault:
                log.error("%s%s", self._prefix, fault, exc_info=not isinstance(error, StoreError | SourceError))
            self.fault, self.is_store_fault = fault, isinstance(error, StoreError)
        else:
            self.fault = ""
