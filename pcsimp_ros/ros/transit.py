"""What happened to a topic's messages on their way here, told from their DDS metadata."""

import threading
from typing import NamedTuple


class Losses(NamedTuple):
    """How many messages never came, and how late the others were."""

    missed: int = 0
    held: float = 0.0
    """The most seconds by which a message took longer than the one before it."""


class Transit:
    """Follows one topic. Metadata do not say whose they are, so it needs a single publisher."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._senders: list[bytes] = []
        self._last: tuple[int, float] | None = None
        self._losses = Losses()

    def heard(self, sequence: int, delay: float) -> None:
        """Notes a message. `delay` spans two machines' clocks, so only its changes matter."""
        with self._lock:
            if self._last:
                last_sequence, last_delay = self._last
                if sequence < last_sequence:
                    self._senders = []  # Another publisher came and went between two reports.
                else:
                    missed = self._losses.missed + max(sequence - last_sequence - 1, 0)
                    self._losses = Losses(missed, max(self._losses.held, delay - last_delay))
            self._last = sequence, delay

    def report(self, senders: list[bytes]) -> Losses:
        """Returns what went wrong since the last report. `senders` are the publishers now."""
        with self._lock:
            losses, self._losses = self._losses, Losses()
            if len(senders) != 1 or senders != self._senders:
                self._senders, self._last = senders, None
                return Losses()
            return losses
