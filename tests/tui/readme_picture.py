"""Draws the README's picture from the running demo: python -m tests.tui.readme_picture > docs/images/overview.svg"""

import asyncio

from linemon.demo import Demo
from monitor.model.clock import system_clock
from monitor.service.process import Service
from tests.tui.driving import dashboard


async def picture(backend):
    async with dashboard(backend, (110, 32)) as user:
        while not user.sees("● live"):
            await user.refresh()
        return user.picture()


if __name__ == "__main__":
    with Demo(None, 1, "127.0.0.1:0", system_clock) as demo:
        demo.fill(lambda *_: None)
        with Service(demo.backend):
            print(asyncio.run(picture(demo.backend)), end="")
