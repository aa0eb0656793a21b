"""Keeps the map in the best fixed frame that has appeared so far."""

from typing import NamedTuple

from pcsimp_ros.cloud.header import SECOND
from pcsimp_ros.poses.buffer import PoseBuffer, Route
from pcsimp_ros.poses.fixed_frame import Candidate, Evidence, best_fixed_frame, evidence_for
from pcsimp_ros.poses.link import NoPoseError, Query, Source
from pcsimp_ros.poses.names import base_name, frame_name, is_world_name
from pcsimp_ros.poses.transform import Transform

LOOK_PERIOD = SECOND // 20
"""The tf tree is searched once in this time, and not for each layer of a sensor that has many."""


class FrameChange(NamedTuple):
    """A new frame for the map, and a sentence that tells the user."""

    note: str
    keeps_points: bool = True
    carry: Transform | None = None
    """T_new_old, if the points are to be moved."""


class MapFrame:
    """The name of the map's frame. A name that the user gave never changes."""

    def __init__(self, poses: PoseBuffer, given: str, *, needs_poses: bool) -> None:
        self._needs_poses = needs_poses
        self._poses = poses
        self.name = frame_name(given)
        self._is_given = bool(self.name)
        self._last_look = 0
        self._is_resumed = False
        self._evidence = Evidence.NONE
        self.needs_odometry_topic = True
        """Whether tf alone has yet to show the sensor moving in the map's frame."""

    def resume_in(self, name: str) -> None:
        """Takes a saved map's frame, which may have been chosen while there was no odometry."""
        if name and not self.name:
            self.name = name
            self._is_resumed = True

    def has_odometry(self, route: Route) -> bool:
        """Returns whether the sensor's way to the map's frame would show the robot's motion."""
        is_stuck = len(route) == 1 and not route[0].link.varies and base_name(self.name) == "map"
        is_named = is_world_name(self.name) and not all(step.link.timeless for step in route)
        return self._evidence.shows_motion or (is_named and not is_stuck)

    def update(self, sensor: str, query: Query) -> FrameChange | None:
        """Chooses the frame, or looks for a better one. Returns the change, if there is one."""
        route = self._poses.routes_from(sensor).get(self.name)
        evidence = Evidence.NONE if route is None else evidence_for(self.name, route)
        self._evidence = max(self._evidence, evidence)
        if route is not None and evidence.shows_motion:
            self.needs_odometry_topic = any(s.link.source is Source.FOUND_TOPIC for s in route)
        stamp = int(query.stamps[0])
        has_just_looked = (
            route is not None and stamp > 0 and abs(stamp - self._last_look) < LOOK_PERIOD
        )
        if self._is_given or has_just_looked:
            return None
        self._last_look = stamp
        best = best_fixed_frame(self._poses, sensor, stamp)
        if not self.name:
            return self._choose(best, sensor, query)
        if best.frame == self.name or best.evidence is Evidence.NONE:
            return None
        if self._evidence.shows_motion:
            return self._carry(best, query) if best.evidence >= self._evidence else None
        if route is None:
            return None if self._may_be_linked_later() else self._start_afresh(best)
        if best.evidence < evidence:
            return None
        is_world = is_world_name(self.name) and any(step.end == self.name for step in best.route)
        is_bolted = all(step.link.timeless for step in self._poses.route(best.frame, self.name))
        if is_world or is_bolted:
            return self._carry(best, query)
        return self._start_afresh(best)

    def _choose(self, best: Candidate, sensor: str, query: Query) -> FrameChange:
        if best.evidence is Evidence.NONE and self._needs_poses:
            raise NoPoseError(
                f"nothing gives the pose of {best.frame!r} ({self._poses.describe_frames()}); "
                f"publish tf or set pose_topic, or, if {best.frame!r} does not move, make it the "
                "map's frame"
            )
        best = self._highest_with_a_pose(best, sensor, query)
        self._take(best)
        note = f"the map's frame is {best.frame!r}"
        note += "".join(f", with poses from {s.link.topic}" for s in best.route if s.link.topic)
        if best.evidence <= Evidence.ON_TOP:
            note += ", as it is at the start, since no odometry has come"
        return FrameChange(note)

    def _highest_with_a_pose(self, best: Candidate, sensor: str, query: Query) -> Candidate:
        """If SLAM began after this frame, the map starts in the odometry's frame."""
        for length in range(len(best.route), 0, -1):
            route = best.route[:length]
            lower = Candidate(route[-1].end, evidence_for(route[-1].end, route), route)
            if lower.evidence < min(best.evidence, Evidence.NAMED):
                break
            try:
                self._poses.lookup(lower.frame, sensor, query)
            except NoPoseError as error:
                if error.final:
                    continue
            return lower
        return best

    def _carry(self, best: Candidate, query: Query) -> FrameChange | None:
        """Moves from one world frame to a better one, as when SLAM starts after the odometry."""
        if self._is_resumed and base_name(self.name) == "map":
            return None
        try:
            carry = self._poses.lookup(
                best.frame, self.name, query._replace(stamps=query.stamps[:1])
            )
        except NoPoseError:
            return None  # Frames go on entering the old frame until the link reaches their time.
        note = f"the map has moved from {self.name!r} into {best.frame!r}"
        self._take(best)
        return FrameChange(note, carry=carry)

    def _start_afresh(self, best: Candidate) -> FrameChange:
        """Gives up a frame that has turned out to ride on the robot."""
        note = f"{self.name!r} is not fixed to the world: the map starts afresh in {best.frame!r}"
        self._take(best)
        return FrameChange(note, keeps_points=False)

    def _may_be_linked_later(self) -> bool:
        """Returns whether the map's frame still stands, although this sensor has no link to it."""
        was_drivers_default = self._poses.is_overruled(self.name)
        return self._is_resumed or not was_drivers_default

    def _take(self, candidate: Candidate) -> None:
        self.name = candidate.frame
        self._evidence = candidate.evidence
        self._is_resumed = False
