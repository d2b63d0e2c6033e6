"""A simulated warehouse with a real station watching it."""

from __future__ import annotations

import json
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from collectors.times import MINUTE
from linemon.simulator import Simulator, demo_scenario
from monitor.clock import Clock, stopped_clock
from monitor.config import load_config
from monitor.errors import UsageError
from monitor.station import Progress, Station

_LIVE_STEP_SECONDS = 1
# Minutes before now at which the demo's monitor made a pass, so that it has latencies and a history to show.
_EARLIER_PASSES = (3, 2, 1)


class Demo:
    def __init__(self, folder: Path | None, seed: int, listen: str, clock: Clock) -> None:
        self._clock = clock
        self._start = clock()
        self._cleanup = ExitStack()
        if folder is None:
            folder = Path(self._cleanup.enter_context(TemporaryDirectory(prefix="linemon-demo-")))
        elif folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise UsageError(f"--folder: {folder} is not empty; name a new folder")
        self.scenario = demo_scenario(self._start, seed)
        self._simulator = Simulator(folder, self.scenario)
        config = folder / "linemon.toml"
        config.write_text(f"{self._simulator.config()}\n[server]\nlisten = {json.dumps(listen)}\n", "utf-8")
        self.station = self._cleanup.enter_context(Station(load_config(config), clock))

    def __enter__(self) -> Demo:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def fill(self, progress: Progress) -> None:
        """Write the warehouse's past, and collect it."""
        for minutes in _EARLIER_PASSES:
            at = self._start - minutes * MINUTE
            progress("simulating three weeks", _EARLIER_PASSES.index(minutes), len(_EARLIER_PASSES))
            self._simulator.advance(at)
            with Station(self.station.config, stopped_clock(at)) as earlier:
                earlier.collect(progress=progress)
        self._simulator.advance(self._clock())
        self.station.collect(progress=progress)

    @contextmanager
    def live(self) -> Iterator[None]:
        """While this lasts, the warehouse goes on working."""
        stop = threading.Event()

        def work() -> None:
            while not stop.wait(_LIVE_STEP_SECONDS):
                self._simulator.advance(self._clock())

        thread = threading.Thread(target=work, name="warehouse")
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()
