"""Chooses the variables that a script is analysed and stored with."""

import re
from collections.abc import Iterable

from msgspec.structs import replace

from collectors.secrets import mask_variables
from collectors.sql.model import Script

# Whatever may refer to a variable, in any dialect or template.
_REFERENCE = re.compile(
    r"""[$&:@]['"]?[\w.:-]++|\{[^{}]*+|<%[^%]*+|%\(\w++|\|\|\s*+\w++|(?i:\b(?:execute|identifier)\b[^;]*+)"""
)
_WORD = re.compile(r"\w+")
# `${${env}_db}` uses a variable that it does not spell out.
_COMPOSED_NAME = re.compile(r"\$\{[^{}]{0,200}\$\{")


def with_own_variables(script: Script) -> Script:
    """Keeps only the variables that the script may use, and masks those that it uses as secrets."""
    unused, used = dict(script.context.variables), dict[str, str]()
    text = "\n".join((*script.prelude, script.text))
    names = _referred_to(text, unused)
    while names:
        used |= {name: unused.pop(name) for name in names}
        # A value may use further variables.
        names = _referred_to(" ".join(used[name] for name in names), unused)
    return replace(script, context=replace(script.context, variables=mask_variables(sorted(used.items()), text)))


def _referred_to(text: str, names: Iterable[str]) -> list[str]:
    if _COMPOSED_NAME.search(text):
        return list(names)
    words = set(_WORD.findall(" ".join(_REFERENCE.findall(text)).lower()))
    return [name for name in names if words.issuperset(_WORD.findall(name.lower())[-1:])]
