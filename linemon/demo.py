"""A simulated warehouse with a real backend watching it."""

from __future__ import annotations

import json
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from collectors.model.times import HOUR, MINUTE
from collectors.sql.engine import SqlEngine
from linemon.simulator import Simulator, demo_scenario
from monitor.collect import Runner
from monitor.config import load_config
from monitor.model.clock import Clock, stopped_clock
from monitor.model.errors import UsageError
from monitor.model.progress import TaskProgress
from monitor.pipeline import history
from monitor.pipeline.refresh import refresh
from monitor.pipeline.single_pass import in_order_of_reading
from monitor.pipeline.stages import Stages
from monitor.service.backend import Backend

_LIVE_STEP_SECONDS = 1
_FIRST_PASS_AGO = MINUTE
_TREND_STEP = 3 * HOUR
_STEPS_PER_JUDGEMENT = 49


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
        self.backend = self._cleanup.enter_context(Backend(load_config(config), clock))

    def __enter__(self) -> Demo:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def fill(self, progress: TaskProgress) -> None:
        """Writes the warehouse's past, and collects it."""
        # The first pass is a backfill, so it takes a second to measure latency.
        first_pass = self._start - _FIRST_PASS_AGO
        with SqlEngine(workers=0) as engine:
            self._collect(engine, stopped_clock(first_pass), progress).fill_in_columns()
            self._look_back(first_pass, progress)
            Stages(self.backend, self._collect(engine, self._clock, progress)).run()

    def _collect(self, engine: SqlEngine, clock: Clock, progress: TaskProgress) -> Runner:
        self._simulator.advance(clock())
        runner = Runner(self.backend.store, self.backend.config, engine, clock)
        for source in in_order_of_reading(self.backend.config.sources):
            runner.collect(source, progress=partial(progress, source.name))
        return runner

    def _look_back(self, until: int, progress: TaskProgress) -> None:
        """Judging is a function of the time, so last week's trend can be had now."""
        store, config = self.backend.store, self.backend.config
        moments = range(until - config.window + _TREND_STEP, until, _TREND_STEP)
        for done, at in enumerate(moments, 1):
            if done % _STEPS_PER_JUDGEMENT == 1:
                refresh(store, config, at)
            history.record(store, config, at)
            progress("looking back over the week", done, len(moments))

    @contextmanager
    def live(self) -> Iterator[None]:
        """Keeps the simulated warehouse working while the block lasts."""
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
