"""Places frames by their poses and keeps the bounded map."""

import math
import threading
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np

from pcsimp_ros.arrays import Floats, Ints, Records
from pcsimp_ros.core.api import simplify_with
from pcsimp_ros.core.tree import ClusterTree
from pcsimp_ros.io.files.table import Table
from pcsimp_ros.io.frame import Frame, Header
from pcsimp_ros.mapping.anchor import SETTLE, choose_frame, is_fixed
from pcsimp_ros.mapping.parking import Parking
from pcsimp_ros.mapping.poses import JUMP, NoPoseError, PoseBuffer, frame_name
from pcsimp_ros.mapping.reservoir import Reservoir
from pcsimp_ros.mapping.sweep import Sweep
from pcsimp_ros.mapping.thinning import thin
from pcsimp_ros.settings import Settings

MOST_WAITING_POINTS = 8_000_000
MOST_WAITING_FRAMES = 2000
MOST_SENSORS = 16
NOVELTY = 0.02
FLOAT32_REACH = 8192
"""Up to here float32 rounds by at most a quarter of a millimetre."""


@dataclass(frozen=True)
class Snapshot:
    header: Header
    records: Records
    version: int
    generation: int

    def tree(self, settings: Settings) -> ClusterTree:
        """The tree of the map's own points."""
        return simplify_with(Table(self.records).xyz, settings.changed(points=None, ratio=1)).tree


class _Sensor:
    def __init__(self) -> None:
        self.waiting: deque[tuple[Sweep, float]] = deque()
        self.stamp = -(2**63)
        self.parking = Parking()


class Mapper:
    """`add`, `advance` and `finish` belong to one thread. The rest is safe from any."""

    def __init__(
        self, settings: Settings, *, drop: Callable[[str], None], tell: Callable[[str], None]
    ) -> None:
        """`drop` hears why each frame is left out, and `tell` what the user should know."""
        self.settings, self._drop, self._tell = settings, drop, tell
        self.poses = PoseBuffer(settings.pose_frame)
        self.frame = frame_name(settings.map_frame)
        self.placed = self.size = 0
        self.version = 0
        """Rises whenever the map changes."""
        self.generation = 0
        """Rises whenever the map starts afresh."""
        self._provisional = False
        self._sensors: dict[tuple[str, str], _Sensor] = {}
        self._reservoir = self._new_reservoir()
        self._attributes: frozenset[str] = frozenset()
        self._stamp = 0
        self._reset_asked = False
        self._lock = threading.Lock()
        self._last: tuple[Snapshot, Settings] | None = None

    def _new_reservoir(self) -> Reservoir:
        """Six candidates for each point of the budget, and more where memory allows it."""
        budget = self.settings.map_points
        return Reservoir(max(6 * budget, min(10 * budget, 2_000_000), 500_000))

    @property
    def waiting(self) -> int:
        return sum(len(sensor.waiting) for sensor in self._sensors.values())

    def add(self, frame: Frame, now: float, topic: str = "") -> None:
        """Queues a frame until its pose is known. `now` is in seconds on any steady clock."""
        name, sweep = frame_name(frame.header.frame_id), Sweep.of(frame, self.settings)
        if not len(sweep.xyz):
            return
        sensor = self._sensors[topic, name] = self._sensors.pop((topic, name), _Sensor())
        if len(self._sensors) > MOST_SENSORS:
            oldest = self._sensors.pop(next(iter(self._sensors)))
            self._abandon(oldest, f"the frames come from over {MOST_SENSORS} sensors")
        if sweep.stamp < sensor.stamp - JUMP:
            self._abandon(sensor, "time jumped back while it waited for its pose")
            self.poses.restart(sweep.stamp)
            self._tell("time jumped back: moving transforms are forgotten, and the map is kept")
        sensor.stamp = sweep.stamp
        sensor.waiting.append((sweep, now))

    def _abandon(self, sensor: _Sensor, why: str) -> None:
        while sensor.waiting:
            sensor.waiting.popleft()
            self._drop(f"a frame was left out of the map: {why}")

    def advance(self, now: float) -> None:
        """Places the waiting frames whose poses have come, and drops those that waited too long."""
        points = sum(len(s.xyz) for sensor in self._sensors.values() for s, _ in sensor.waiting)
        for (_, name), sensor in self._sensors.items():
            while sensor.waiting:
                sweep, since = sensor.waiting.popleft()
                full = points > MOST_WAITING_POINTS or len(sensor.waiting) >= MOST_WAITING_FRAMES
                last_chance = full or now - since >= self.settings.pose_wait
                try:
                    self._anchor(name, sweep.stamp, settled=last_chance or now - since >= SETTLE)
                    self._place(name, sensor, sweep)
                except NoPoseError as error:
                    if not (last_chance or error.final):
                        sensor.waiting.appendleft((sweep, since))
                        break
                    self._drop(f"a frame was left out of the map: {error}")
                points -= len(sweep.xyz)

    def finish(self) -> None:
        """No more poses will come."""
        self.advance(math.inf)

    def adopt(self, frame: str) -> None:
        """Takes a saved map's frame, which may have been chosen while there was no odometry."""
        if not self.frame:
            self.frame, self._provisional = frame, True

    def _anchor(self, sensor: str, stamp: int, *, settled: bool) -> None:
        if self.frame and not self._provisional:
            return
        if self.frame:  # only a frame above it, with motion between, can replace it
            top, moving = self.poses.ancestors(self.frame, stamp)[-1]
            if not moving or is_fixed(self.poses, self.frame):
                return
            self._tell(f"{self.frame!r} turns out to move within {top!r}: the map starts afresh")
            self.frame = ""
            self.reset()
        self.frame, fixed = choose_frame(self.poses, sensor, stamp, settled=settled)
        self._provisional = not fixed
        caveat = "" if fixed else "; no moving transform has come, so the sensor is taken as still"
        self._tell(f"the map's frame is {self.frame!r}{caveat}")

    def _place(self, name: str, sensor: _Sensor, sweep: Sweep) -> None:
        pose = self.poses.lookup(self.frame, name, sweep.stamps)
        xyz, extra = pose.apply(sweep.xyz), sweep.extra
        if self._reset_asked:
            self._reset_asked = False
            for each in self._sensors.values():
                each.parking = Parking()
        fresh = sensor.parking.fresh(pose, xyz, self.settings.parked_gap)
        # Input in the map's frame has no pose to move, so there much that is new shows motion.
        if fresh is not None and not (name == self.frame and fresh.mean() > NOVELTY):
            xyz, extra = xyz[fresh], extra[fresh]
        self.insert(xyz, extra, sweep.attributes, sweep.stamp)
        self.placed += 1

    def insert(self, xyz: Floats, extra: Ints, attributes: frozenset[str], stamp: int = 0) -> None:
        """Adds valid points that are in the map's frame."""
        with self._lock:
            if self._reservoir.add(xyz, extra):
                self._attributes |= attributes
                self._stamp, self.size = stamp, min(self._reservoir.size, self.settings.map_points)
                self.version += 1

    def reset(self) -> None:
        with self._lock:
            self._reservoir, self._attributes = self._new_reservoir(), frozenset()
            self._reset_asked, self.size = True, 0
            self.version += 1
            self.generation += 1

    def snapshot(self, settings: Settings) -> Snapshot:
        """The map as it is now. Frames can be added while this runs."""
        with ExitStack() as pin:
            with self._lock:
                last, used = self._last or (None, None)
                if last and used == settings and last.version == self.version:
                    return last
                pin.enter_context(self._reservoir.pinned)
                (xyz, extra, hits), attributes = self._reservoir.view(), self._attributes
                header, counts = Header(self._stamp, self.frame), (self.version, self.generation)
            rows = thin(xyz, hits, settings)
            records = _records(xyz.take(rows, axis=0), extra.take(rows, axis=0), attributes)
        snapshot = Snapshot(header, records, *counts)
        self._last = snapshot, settings
        return snapshot


def _records(xyz: Floats, extra: Ints, attributes: frozenset[str]) -> Records:
    precision = "<f4" if np.abs(xyz).max(initial=0) <= FLOAT32_REACH else "<f8"
    names = [name for name in ("intensity", "rgb") if name in attributes]
    records = np.empty(len(xyz), [(a, precision) for a in "xyz"] + [(n, "<f4") for n in names])
    records["x"], records["y"], records["z"] = xyz.T
    for name in names:
        records[name].view("<u4")[:] = extra[:, int(name == "rgb")]
    return records
