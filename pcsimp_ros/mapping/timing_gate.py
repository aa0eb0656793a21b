"""Passes on each frame under the reading of its times that the evidence supports."""

from collections.abc import Callable
from contextlib import suppress

from pcsimp_ros.cloud.header import SECOND
from pcsimp_ros.mapping.deskew import Candidate, TimingJudge
from pcsimp_ros.mapping.posed_frame import PosedFrame
from pcsimp_ros.mapping.sweeps import Timing
from pcsimp_ros.mapping.waiting import WaitingFrame
from pcsimp_ros.poses.link import NoPoseError

LONGEST_HOLD = 3 * SECOND
MOST_HELD = 32
"""Frames are held within these limits until their times have first been judged."""
LONGEST_SILENCE = 1.0
"""Held frames are also passed on when no other has come for this many seconds."""
TRIALS_OF_HELD_SCANS = 4

Readings = dict[Timing, PosedFrame]


class TimingGate:
    """Serves one topic. It holds the first frames that are in doubt, until there is a verdict."""

    def __init__(
        self,
        *,
        of_scans: bool,
        on_frame: Callable[[PosedFrame], None],
        on_verdict: Callable[[Timing], None],
    ) -> None:
        self._judge = TimingJudge(of_scans=of_scans)
        self._trials_to_hold = TRIALS_OF_HELD_SCANS if of_scans else 1
        self._on_frame = on_frame
        self._on_verdict = on_verdict
        self._announced = {Timing.AS_GIVEN}
        self._held: list[Readings] = []
        self._last_arrival = 0.0

    def add(self, waiting: WaitingFrame, posed: Callable[[Timing], PosedFrame]) -> None:
        """Takes a frame, which `posed` locates under a reading. That may raise NoPoseError."""
        judge = self._judge
        if judge.is_finished:
            self._pass(posed(judge.timing))
            return
        given = posed(Timing.AS_GIVEN)
        readings = {Timing.AS_GIVEN: given}
        is_evidence = judge.is_evidence(waiting.cloud, given.motion)
        others = Timing.possible_for(waiting.cloud) if is_evidence else [judge.timing]
        for timing in set(others) - {Timing.AS_GIVEN}:
            with suppress(NoPoseError):
                readings[timing] = posed(timing)
        if is_evidence:
            judge.add(Candidate(given.cloud, {key: each.motion for key, each in readings.items()}))

        self._last_arrival = waiting.arrival
        self._held.append(readings)
        is_in_doubt = judge.trials < self._trials_to_hold and (is_evidence or len(self._held) > 1)
        hold = abs(given.middle - self._held[0][Timing.AS_GIVEN].middle)
        if not is_in_doubt or len(self._held) >= MOST_HELD or hold > LONGEST_HOLD:
            self.release()

    def advance(self, now: float) -> None:
        """Passes on the held frames if the topic has fallen silent."""
        if now - self._last_arrival > LONGEST_SILENCE:
            self.release()

    def release(self) -> None:
        """Passes on the held frames under the best reading so far."""
        held, self._held = self._held, []
        if len(held) > 1 and not self._judge.trials:
            self._judge.conclude_trial()
        for readings in held:
            self._pass(readings.get(self._judge.timing, readings[Timing.AS_GIVEN]))

    def _pass(self, frame: PosedFrame) -> None:
        if self._judge.timing not in self._announced:
            self._announced.add(self._judge.timing)
            self._on_verdict(self._judge.timing)
        self._on_frame(frame)
