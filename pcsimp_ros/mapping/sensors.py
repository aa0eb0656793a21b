"""What the map remembers of each sensor."""

from dataclasses import dataclass, field
from itertools import cycle

import numpy as np

from pcsimp_ros.arrays import Bools
from pcsimp_ros.cloud.header import SECOND
from pcsimp_ros.frames.frame import MOST_SENSORS, Sensor
from pcsimp_ros.mapping.cleaning.ray_pattern import Pattern
from pcsimp_ros.mapping.route.jumps import Glimpse
from pcsimp_ros.mapping.sighting import Sighting
from pcsimp_ros.mapping.store.parking import Parking
from pcsimp_ros.poses.registration import FEWEST_POINTS, is_level

VIEW_PERIOD, HURRIED_VIEW_PERIOD = 9 * SECOND // 100, 29 * SECOND // 100
"""A faster sensor votes with only some of its frames, and with fewer while the map is behind."""
LEVEL_SHARE = 0.9
"""A scanner counts as level if it is so in this share of its frames. A nodding one is not."""


@dataclass
class SensorState:
    """The state of one sensor. Its pattern is None while its frames cannot vote."""

    number: int
    parking: Parking = field(default_factory=Parking)
    pattern: Pattern | None = None
    glimpse: Glimpse | None = None
    """The first frame from where it stands, if SLAM may yet correct that."""
    anchor: int = -1
    has_moved_at_anchor: bool = False
    last_view: int = 0
    frames: int = 0
    level_scans: int = 0
    """Of the frames that had a pattern, how many were planar and about level."""

    @property
    def is_level_scanner(self) -> bool:
        """Whether it is a planar scanner that is seldom tilted."""
        return self.level_scans > LEVEL_SHARE * self.frames

    def has_stayed_at(self, anchor: int, *, has_moved: bool) -> bool:
        """Notes a frame, and returns whether the sensor sent all of its anchor's from one pose."""
        self.has_moved_at_anchor = anchor == self.anchor and (has_moved or self.has_moved_at_anchor)
        self.anchor = anchor
        return not self.has_moved_at_anchor

    def takes_view(self, stamp: int, *, is_hurried: bool) -> bool:
        """Returns whether the frame with this stamp is to vote, and notes it if so."""
        period = HURRIED_VIEW_PERIOD if is_hurried else VIEW_PERIOD
        is_due = stamp == 0 or abs(stamp - self.last_view) >= period
        if is_due:
            self.last_view = stamp
        return is_due


class Sensors:
    """The sensors that have sent frames of late."""

    def __init__(self) -> None:
        self._states: dict[Sensor, SensorState] = {}
        self._numbers = cycle(range(MOST_SENSORS))

    def state_of(self, sighting: Sighting) -> SensorState:
        """Returns the state of the frame's sensor, with a pattern that suits the frame."""
        posed, frame = sighting.posed, sighting.posed.frame
        state = self._states.pop(frame.sensor, None) or SensorState(next(self._numbers))
        self._states[frame.sensor] = state
        if len(self._states) > MOST_SENSORS:
            del self._states[next(iter(self._states))]
        if posed.sensor_poses is None or len(frame.valid_rows) < FEWEST_POINTS:
            state.pattern = None
        elif state.pattern is None or not state.pattern.suits(len(frame.valid_rows)):
            state.pattern = Pattern.of(sighting.as_measured(slice(None)))
        if state.pattern:
            state.frames += 1
            state.level_scans += state.pattern.is_planar and is_level(posed.viewpoint)
        return state

    def level_scanners(self) -> tuple[Bools, bool]:
        """Returns which sensors' numbers are those of level scanners, and whether all are."""
        is_scanner = np.zeros(MOST_SENSORS, bool)
        used = [state.number for state in self._states.values()]
        is_scanner[used] = [state.is_level_scanner for state in self._states.values()]
        return is_scanner, bool(used and is_scanner[used].all())

    def forget_parking(self) -> None:
        """Lets every sensor add again what it has seen from where it stands."""
        for state in self._states.values():
            state.parking = Parking()
