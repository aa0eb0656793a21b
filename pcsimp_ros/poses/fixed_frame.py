"""Finds the frame that stays put while the robot moves, and the frame of the sensor itself."""

from enum import IntEnum
from typing import NamedTuple

from pcsimp_ros.poses.buffer import PoseBuffer, Route, is_on_another_clock
from pcsimp_ros.poses.link import Source
from pcsimp_ros.poses.names import base_name, is_base_name, is_sensor_name, is_world_name

LONGEST_JOINT_TRAVEL = 1.5
"""Metres. A link that carries its child farther than this is odometry, and no joint."""


class Evidence(IntEnum):
    """How well a frame is known to be fixed to the world, from worst to best."""

    NONE = 0
    """The frame is the sensor's own, and nothing is above it."""
    ON_TOP = 1
    """The frame is above the sensor, which has not travelled in it. It may be on the robot."""
    NAMED = 2
    """The frame has a world's name, but the sensor has not moved in it."""
    TRAVELLED_BELOW = 3
    """The sensor travels in a frame below it. That might also be an object that it tracks."""
    ON_TOPIC = 4
    """The sensor moves in the frame of an odometry topic that the user did not name."""
    NAMED_BELOW = 5
    """The sensor moves in a world frame below it, as KISS-ICP publishes one."""
    ABOVE = 6
    """The sensor moves in a world frame above it."""

    @property
    def shows_motion(self) -> bool:
        """Whether the sensor has been seen to move in the frame."""
        return self >= Evidence.TRAVELLED_BELOW


class Candidate(NamedTuple):
    """A frame that the map might be built in, and the way to it from the sensor."""

    frame: str
    evidence: Evidence
    route: Route


def best_fixed_frame(poses: PoseBuffer, sensor: str, stamp: int) -> Candidate:
    """Returns the frame linked to the sensor that is most surely fixed to the world."""
    candidates = [
        Candidate(frame, evidence_for(frame, route), route)
        for frame, route in poses.routes_from(sensor).items()
        if not _passes_to_another_clock(route, stamp)
    ]
    best = max(candidate.evidence for candidate in candidates)
    candidates = [candidate for candidate in candidates if candidate.evidence == best]
    # The search lists the routes through the most trusted odometry topic first.
    topics = {step.link.topic for step in candidates[0].route} | {""}
    candidates = [c for c in candidates if all(step.link.topic in topics for step in c.route)]
    return max(candidates, key=_preference)


def _preference(candidate: Candidate) -> tuple[bool, bool, int]:
    """Of equally good frames, takes `map`, or else the highest above or the nearest below."""
    is_above = _leads_up(candidate.route)
    height = len(candidate.route) if is_above else -len(candidate.route)
    return is_above, base_name(candidate.frame) == "map", height


def evidence_for(frame: str, route: Route) -> Evidence:
    """Judges a frame by whether the sensor itself moves in it. `route` leads there from it."""
    links = [step.link for step in route]
    is_above = _leads_up(route)
    is_named = is_world_name(frame) or (
        is_above and any(link.source in (Source.POSE_TOPIC, Source.FOUND_TOPIC) for link in links)
    )
    # A wheel or a gimbal turns without travelling.
    travel = max((link.travel for link in links), default=0.0)
    if travel > LONGEST_JOINT_TRAVEL or (is_named and travel > 0):
        if any(link.source is Source.FOUND_TOPIC for link in links):
            return Evidence.ON_TOPIC
        if is_above:
            return Evidence.ABOVE
        return Evidence.NAMED_BELOW if is_named else Evidence.TRAVELLED_BELOW
    if is_named and (is_above or not links[-1].timeless):
        return Evidence.NAMED
    return Evidence.ON_TOP if is_above and route else Evidence.NONE


def _leads_up(route: Route) -> bool:
    """Returns whether the route ends above the sensor, or above something bolted to it."""
    ends_upward = not route or route[-1].upward
    return ends_upward and all(step.upward or step.link.timeless for step in route)


def _passes_to_another_clock(route: Route, stamp: int) -> bool:
    """The first moving link is never passed over, or the robot would be taken as still."""
    moving = [step.link for step in route if not step.link.timeless]
    return any(is_on_another_clock(link, stamp) for link in moving[1:])


def find_sensor(poses: PoseBuffer, cloud_frame: str) -> str | None:
    """Returns the frame from which a cloud was measured, which need not be the cloud's own.

    Returns None for a cloud in a world frame in which no robot is known.
    """
    routes = poses.routes_from(cloud_frame)
    below = {
        frame: route
        for frame, route in routes.items()
        if route and not any(step.upward for step in route)
    }
    if is_sensor_name(cloud_frame):
        return cloud_frame
    if is_base_name(cloud_frame):
        return _only_sensor(below) or cloud_frame
    if not is_world_name(cloud_frame):
        # A frame of any name is a world if a robot travels in it, and it travels in no other.
        evidence = best_fixed_frame(poses, cloud_frame, 0).evidence
        if evidence is not Evidence.TRAVELLED_BELOW:
            return cloud_frame

    robot = {
        frame: route
        for frame, route in routes.items()
        if not is_world_name(frame) and any(not step.link.timeless for step in route)
        if frame in below or any(step.link.travel for step in route)
    }
    moved = [frame for frame, route in robot.items() if route[-1].link.travel]
    return _only_sensor(robot) or next(iter(moved or robot), None) or _only_sensor(below)


def _only_sensor(routes: dict[str, Route]) -> str | None:
    """Returns the frame with a LiDAR's name, if the frames hold exactly one LiDAR."""
    sensors = [
        frame for frame, route in routes.items() if is_sensor_name(frame) and "imu" not in frame
    ]
    # A sensor's mount or housing often has a LiDAR's name too, and lies on the way to it.
    on_the_way = {step.end for frame in sensors for step in routes[frame][:-1]}
    ends = [frame for frame in sensors if frame not in on_the_way]
    return ends[0] if len(ends) == 1 else None
