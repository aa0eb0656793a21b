"""What the map remembers of each sensor, and which of them gives the route."""

from dataclasses import dataclass, field
from itertools import cycle

import numpy as np

from pcsimp_ros.arrays import Bools, Bytes
from pcsimp_ros.cloud.header import SECOND
from pcsimp_ros.mapping.parking import Parking
from pcsimp_ros.mapping.posed_frame import PosedFrame
from pcsimp_ros.mapping.ray_pattern import FEWEST_POINTS, Pattern
from pcsimp_ros.mapping.waiting import MOST_SENSORS, Sensor
from pcsimp_ros.poses.registration import is_level

VIEW_PERIOD = 9 * SECOND // 100
"""A faster sensor votes with only some of its frames."""
HURRIED_VIEW_PERIOD = 29 * SECOND // 100
"""Votes are a third of a frame's cost, so a map that is behind takes fewer views."""
SENSOR_NUMBERS = 256
LEAD_FACTOR = 2
LEAD_SILENCE = SECOND
"""A sensor takes the lead with this many times the points, or when the lead falls silent."""
LEVEL_SHARE = 0.9
"""A scanner counts as level if it is so in this share of its frames. A nodding one is not."""


@dataclass
class SensorState:
    """The state of one sensor. Its pattern is None while its frames cannot vote."""

    number: int
    parking: Parking = field(default_factory=Parking)
    pattern: Pattern | None = None
    last_view: int = 0
    frames: int = 0
    level_scans: int = 0
    """Of the frames that had a pattern, how many were planar and about level."""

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
        self.lead: PosedFrame | None = None
        """The latest frame of the sensor whose poses the keyframes are."""
        self._states: dict[Sensor, SensorState] = {}
        self._numbers = cycle(range(SENSOR_NUMBERS))

    def leads(self, frame: PosedFrame) -> bool:
        """Returns whether the frame's sensor gives the route, and notes the frame if so."""
        lead = self.lead
        if lead is not None and lead.sensor != frame.sensor:
            is_denser = len(frame.cloud) > LEAD_FACTOR * len(lead.cloud)
            is_alone = abs(frame.middle - lead.middle) > LEAD_SILENCE
            if frame.sensor_poses is None or not (is_denser or is_alone):
                return False
        self.lead = frame
        return True

    def state_of(self, frame: PosedFrame) -> SensorState:
        """Returns the state of the frame's sensor, with a pattern that suits the frame."""
        state = self._states.pop(frame.sensor, None) or SensorState(next(self._numbers))
        self._states[frame.sensor] = state
        if len(self._states) > MOST_SENSORS:
            del self._states[next(iter(self._states))]
        if frame.sensor_poses is None or len(frame.cloud) < FEWEST_POINTS:
            state.pattern = None
        elif state.pattern is None or not state.pattern.suits(len(frame.cloud)):
            state.pattern = Pattern.of(frame.local_points())
        if state.pattern:
            state.frames += 1
            state.level_scans += state.pattern.is_planar and is_level(frame.sensor_pose)
        return state

    def are_level_scanners(self, numbers: Bytes, resumed: int) -> Bools:
        """Returns which points, given by their sensors' numbers, come from level planar scanners.

        The first `resumed` are a saved map's. They may do so if all the present sensors are such.
        """
        is_scanner = np.zeros(SENSOR_NUMBERS, bool)
        used = [state.number for state in self._states.values()]
        is_scanner[used] = [s.level_scans > LEVEL_SHARE * s.frames for s in self._states.values()]
        found: Bools = is_scanner[numbers]
        found[:resumed] = bool(used) and is_scanner[used].all()
        return found

    @property
    def base_height(self) -> float:
        """The height of the robot's base above the leading sensor, or 0 if it is not known."""
        if self.lead is None or self.lead.mount is None:
            return 0.0
        sensor = self.lead.sensor_pose
        return float(((sensor @ self.lead.mount.inverse()).translation - sensor.translation)[0, 2])

    def forget_parking(self) -> None:
        """Lets every sensor add again what it has seen from where it stands."""
        for state in self._states.values():
            state.parking = Parking()
