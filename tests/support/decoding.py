"""Feed text to a format, as the runner would."""

import msgspec

from collectors.model.facts import Failure, Observation
from collectors.model.format import NoOptions, Settings
from collectors.model.records import Record


def decode(format_type, texts, *, cuts=(), **settings):
    """All the facts. Before each record whose index is in `cuts`, the decoder stops and is restored."""
    decoder = format_type(Settings(**settings), NoOptions())
    state = format_type.state_type()
    facts = []
    for index, text in enumerate(texts):
        if index in cuts:
            facts += decoder.pause(state)
            state = msgspec.json.decode(msgspec.json.encode(state), type=format_type.state_type)
            decoder = format_type(Settings(**settings), NoOptions())
        facts += decoder.decode(Record(text, f"file:{index + 1}"), state)
    return [*facts, *decoder.pause(state)]


def decode_with_any_cut(format_type, texts, **settings):
    """The facts, having checked that stopping after every record changes none."""
    facts = decode(format_type, texts, **settings)
    assert decode(format_type, texts, cuts=range(len(texts)), **settings) == facts
    return facts


def rejection(format_type, head):
    return format_type(Settings(), NoOptions()).reject(head)


def observations(facts):
    return [fact for fact in facts if isinstance(fact, Observation)]


def errors(facts):
    return [fact.error for fact in facts if isinstance(fact, Failure)]
