"""A tree of frames with each link's recent history, for live and recorded messages alike."""

import math
import threading
from bisect import bisect_left, bisect_right
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pcsimp_ros.arrays import Ints
from pcsimp_ros.io.frame import Header
from pcsimp_ros.mapping.rigid import Rigid, interpolate

TF = "tf2_msgs/msg/TFMessage"
ODOMETRY = "nav_msgs/msg/Odometry"
POSE = "geometry_msgs/msg/PoseStamped"
HISTORY = 120 * 10**9
MOST_SAMPLES = 20_000
MOST_LINKS = 2000
JUMP = 10**9
"""A stamp this many nanoseconds before the last one means that time has started again."""
_BASE = "(pose topic)"
"""Stands for the sensor's base, whose pose a message without a child frame gives."""


class NoPoseError(Exception):
    """`final` is true where waiting cannot help."""

    def __init__(self, why: str, *, final: bool = False) -> None:
        super().__init__(why)
        self.final = final


def frame_name(frame_id: str) -> str:
    return frame_id.lstrip("/")


@dataclass
class _Link:
    parent: str
    static: bool
    from_topic: bool
    times: list[int] = field(default_factory=list)
    poses: list[tuple[float, ...]] = field(default_factory=list)

    def at(self, stamps: Ints) -> Rigid:
        first, last = int(stamps.min()), int(stamps.max())
        if self.static or len(self.times) == 1:
            return Rigid.from_poses(np.array(self.poses))
        begin = min(max(bisect_right(self.times, first) - 1, 0), len(self.times) - 2)
        span = slice(begin, max(bisect_left(self.times, last) + 1, begin + 2))
        times = np.array(self.times[span]) - first
        return Rigid.from_poses(interpolate(times, np.array(self.poses[span]), stamps - first))


class PoseBuffer:
    """Safe to feed from one thread and read from another."""

    def __init__(self, pose_frame: str = "") -> None:
        self._pose_frame = frame_name(pose_frame)
        self._links: dict[str, _Link] = {}
        self._lock = threading.RLock()

    def add_transforms(self, message: Any, *, static: bool = False) -> None:
        for entry in message.transforms:
            move = entry.transform
            child = frame_name(entry.child_frame_id)
            self._add(Header.of(entry), child, move.translation, move.rotation, static, False)

    def add_pose(self, message: Any) -> None:
        """From an Odometry or a PoseStamped. It overrules tf for the same frame."""
        pose = getattr(message.pose, "pose", message.pose)
        child = frame_name(getattr(message, "child_frame_id", "")) or self._pose_frame or _BASE
        self._add(Header.of(message), child, pose.position, pose.orientation, False, True)

    def _add(
        self, header: Header, child: str, at: Any, turn: Any, static: bool, from_topic: bool
    ) -> None:
        parent, length = frame_name(header.frame_id), math.hypot(turn.x, turn.y, turn.z, turn.w)
        sane = all(abs(v) < 1e12 for v in (at.x, at.y, at.z)) and 0.5 < length < 2
        if not (sane and parent and child) or parent == child:
            return
        pose = (at.x, at.y, at.z, *(v / length for v in (turn.x, turn.y, turn.z, turn.w)))
        with self._lock:
            link = self._links.get(child)
            if link.from_topic and not from_topic if link else len(self._links) >= MOST_LINKS:
                return
            if (
                static
                or not link
                or (link.parent, link.static, link.from_topic) != (parent, static, from_topic)
            ):
                link = self._links[child] = _Link(parent, static, from_topic)
            if link.times and header.stamp < link.times[-1] - JUMP:
                self.restart(header.stamp)
            place = bisect_left(link.times, header.stamp)
            same = link.times[place : place + 1] == [header.stamp]
            link.times[place : place + same] = [header.stamp]
            link.poses[place : place + same] = [pose]
            old = bisect_left(link.times, header.stamp - HISTORY) - 1
            old = max(old, len(link.times) - MOST_SAMPLES)
            if old > 100:
                del link.times[:old], link.poses[:old]

    def restart(self, stamp: int) -> None:
        """Forgets the moving links that still run on the time before a jump back to `stamp`."""
        with self._lock:
            stale = [
                link
                for link in self._links.values()
                if not link.static and link.times and link.times[-1] > stamp + JUMP
            ]
            for link in stale:
                link.times.clear()
                link.poses.clear()

    def ancestors(self, frame: str, stamp: int) -> list[tuple[str, bool]]:
        """The frame and those above it, each with whether a moving link lies on the way there.

        Above the first moving link, the list ends at one that runs on another clock than `stamp`.
        """
        found, moving = [(frame, False)], False
        with self._lock:
            for _, link in self._chain(frame, is_sensor=True):
                if (
                    moving
                    and not link.static
                    and abs(stamp - (link.times or [stamp])[-1]) > HISTORY
                ):
                    break
                moving |= not link.static
                found.append((link.parent, moving))
        return found

    def carries_motion(self, frame: str) -> bool:
        """Whether some frame moves relative to this one, as the robot does in a world frame."""
        with self._lock:
            return any(link.parent == frame and not link.static for link in self._links.values())

    def _chain(self, frame: str, *, is_sensor: bool) -> list[tuple[str, _Link]]:
        chain: dict[str, _Link] = {}
        base = self._links.get(_BASE) if is_sensor else None
        while frame not in chain:
            link = self._links.get(frame)
            if base and frame != base.parent and not (link and link.static):
                link, base = base, None
            if not link:
                break
            chain[frame], frame = link, link.parent
        return list(chain.items())

    def lookup(self, target: str, source: str, stamps: Ints) -> Rigid:
        """T_target_source at each stamp. It is interpolated and never extrapolated."""
        with self._lock:
            up, down = self._chain(source, is_sensor=True), self._chain(target, is_sensor=False)
            above_source = [source] + [link.parent for _, link in up]
            above_target = [target] + [link.parent for _, link in down]
            common = next((frame for frame in above_source if frame in above_target), None)
            if common is None:
                raise NoPoseError(
                    f"no transform links {above_source[-1]!r} to {target!r} "
                    f"({' -> '.join(map(repr, above_source))} is all there is); {self.known()}"
                )
            up, down = up[: above_source.index(common)], down[: above_target.index(common)]
            for child, link in up + down:
                _check_time(child, link, int(stamps.min()), int(stamps.max()))
            return _product(down, stamps).inverse() @ _product(up, stamps)

    def known(self) -> str:
        with self._lock:
            frames = sorted({*self._links, *(link.parent for link in self._links.values())})
        more = f" and {len(frames) - 20} more" if len(frames) > 20 else ""
        return f"known frames: {', '.join(frames[:20])}{more}" if frames else "no poses have come"


def _product(chain: list[tuple[str, _Link]], stamps: Ints) -> Rigid:
    total = Rigid.identity()
    for _, link in chain:
        total = link.at(stamps) @ total
    return total


def _check_time(child: str, link: _Link, first: int, last: int) -> None:
    name = f"the transform from {link.parent!r} to {child!r}"
    if link.static:
        return
    if not link.times:
        raise NoPoseError(f"{name} has not come since time jumped back")
    early, late = link.times[0] - first, last - link.times[-1]
    hint = "; stamp the sensor and tf by one clock" if max(early, late) > HISTORY else ""
    if early > 0:
        raise NoPoseError(f"{name} starts {early / 1e9:.3f} s after the frame{hint}", final=True)
    if late > 0:
        raise NoPoseError(f"{name} ends {late / 1e9:.3f} s before the frame{hint}")
