"""What happened to a topic's messages on their way here, told from their DDS metadata."""

from typing import NamedTuple


class Losses(NamedTuple):
    missed: int = 0
    held: float = 0.0
    """The most seconds by which a message took longer than the one before it."""


class Transit:
    """Metadata does not say whose it is, so it counts only while there is one publisher."""

    def __init__(self) -> None:
        self._senders: list[bytes] = []
        self._last: tuple[int, float] | None = None
        self._losses = Losses()

    def heard(self, sequence: int, delay: float) -> None:
        """`delay` spans two machines' clocks, so only its changes mean anything."""
        if self._last and sequence < self._last[0]:
            self._senders = []  # another publisher came and went between two reports
        elif self._last:
            missed, held = self._losses
            self._losses = Losses(
                missed + max(sequence - self._last[0] - 1, 0), max(held, delay - self._last[1])
            )
        self._last = sequence, delay

    def report(self, senders: list[bytes]) -> Losses:
        """What went wrong since the last report. `senders` are the topic's publishers now."""
        losses, self._losses = self._losses, Losses()
        if len(senders) != 1 or senders != self._senders:
            self._senders, self._last = senders, None
            return Losses()
        return losses
