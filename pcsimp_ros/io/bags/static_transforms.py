"""Keeps a recording's static transforms in a cut of it. They are sent only once."""

from collections.abc import Iterable

from pcsimp_ros.errors import InputError
from pcsimp_ros.io.bags.cut import Window
from pcsimp_ros.io.bags.topics import Message


def moved_into(window: Window, static: Iterable[Message]) -> tuple[list[Message], list[Message]]:
    """Returns the messages from outside the window that hold in it, for its start and for its end.

    Of the earlier ones, those hold that no later one has replaced by the window's start. One that
    comes after the window holds only if it is the first to name a tf frame, since the recorder
    has then merely heard it late.
    """
    before: dict[tuple[str, frozenset[str]], Message] = {}
    after = []
    named: set[tuple[str, str]] = set()
    for message in static:
        name, children = message.topic.name, _children(message)
        links = {(name, child) for child in children}
        if message.time < window.start:
            before.pop((name, children), None)  # This keeps the messages in their order.
            before[name, children] = message._replace(time=window.start, sent=None)
        elif message.time >= window.end and links - named:
            after.append(message._replace(time=window.end - 1, sent=None))
        named |= links
    return list(before.values()), after


def _children(message: Message) -> frozenset[str]:
    try:
        return frozenset(entry.child_frame_id for entry in message.decode().transforms)
    except InputError:
        return frozenset()
