"""What public_interface.txt lists must never go. A name is added to it when it becomes public."""

import inspect
from enum import Enum
from pathlib import Path

import linemon
from linemon.cli import command_line
from monitor.config import load_config
from monitor.server.app import Api
from monitor.service.backend import Backend
from tests.support.site import Site

LISTED = Path(__file__).with_name("public_interface.txt")


def python_names():
    for name in linemon.__all__:
        value = getattr(linemon, name)
        yield f"python {name}"
        if isinstance(value, type) and issubclass(value, Enum):
            yield from (f"python {name}.{member}" for member in value.__members__)
        elif value is linemon.Format:
            for member in {*vars(value), *value.__annotations__}:
                yield f"python {name}.{member}"
                if inspect.isfunction(method := getattr(value, member, None)):
                    yield from arguments(f"{name}.{member}", method)
        elif isinstance(value, type):
            yield from arguments(name, value)


def arguments(name, function):
    """Callers may rely on an argument's place, and on its having a default."""
    for place, one in enumerate(inspect.signature(function).parameters.values(), 1):
        at = "" if one.kind is one.KEYWORD_ONLY else f"{place}: "
        yield f"python {name}({at}{one.name})"
        if one.default is not one.empty:
            yield f"python {name}({at}{one.name}=)"


def commands(command, path):
    yield f"command {path}"
    places = (one for one in command.params if one.param_type_name == "argument")
    yield from (f"command {path} (argument {place})" for place, _ in enumerate(places, 1))
    for option in command.params:
        if option.param_type_name == "option":
            yield from (f"command {path} {flag}" for flag in option.opts)
    for name, subcommand in getattr(command, "commands", {}).items():
        yield from commands(subcommand, f"{path} {name}")


def routes(folder):
    site = Site(folder, {"name": "hook", "type": "openlineage", "http": True})
    with Backend(load_config(site.config)) as backend:
        found = Api(backend, on_stored=lambda: None).app().routes
    return [f"route {method} {route.path}" for route in found for method in route.methods]


def test_nothing_public_has_disappeared(tmp_path):
    present = {*python_names(), *commands(command_line(), "linemon"), *routes(tmp_path)}
    listed = [line for line in LISTED.read_text().splitlines() if line and not line.startswith("#")]
    assert {line.split()[0] for line in listed} == {"python", "command", "route"}
    assert [line for line in listed if line not in present] == []
