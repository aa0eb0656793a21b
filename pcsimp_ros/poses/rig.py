"""Says which tf frames are the world, the odometry, the base and the sensor.

A frame that the user names is used. Otherwise only the sensor's own chain can be the world.
"""

from enum import IntEnum
from typing import NamedTuple

from pcsimp_ros.poses.buffer import MOST_LINKS, NAMED_SOURCES, UNNAMED_CHILD, PoseBuffer, Route
from pcsimp_ros.poses.link import LATEST, SAME_INSTANT, Link, NoPoseError, Source
from pcsimp_ros.poses.names import (
    base_name,
    frame_name,
    is_base_name,
    is_sensor_name,
    is_tracked_name,
    is_world_name,
)
from pcsimp_ros.poses.transform import Transform
from pcsimp_ros.settings import Settings


class Rank(IntEnum):
    """How a frame may come to be the world, from the last resort to the first choice."""

    OWN = 0
    """It is the sensor's own frame."""
    TOP = 1
    """It is above the sensor, and may be on the robot."""
    ON_TOPIC = 2
    """It is the frame of an Odometry topic that the user did not name."""
    BELOW = 3
    """It has a world's name, and is published as a child of the robot, as KISS-ICP does."""
    ABOVE = 4
    """It has a world's name or carries the robot's base, and is above the sensor."""


class Chain(NamedTuple):
    """The way from the frame of a cloud to a world frame."""

    world: str
    rank: Rank
    odometry_frame: str
    """The first world frame on the way. The robot moves in it without jumps."""
    motion: Route
    correction: Route
    """The ways to the odometry's frame, and from there to the world."""

    @property
    def odometry(self) -> Link | None:
        """The link that shows the robot's motion, if there is one."""
        moving = [step.link for step in self.motion if not step.link.timeless]
        is_odometry = self.rank > Rank.TOP or any(link.varies for link in moving[-1:])
        return moving[-1] if moving and is_odometry and not is_base_name(self.world) else None

    @property
    def is_fixed(self) -> bool:
        """Whether the world frame is known not to ride on the robot."""
        return self.rank > Rank.TOP or self.odometry is not None

    def has_begun(self, stamp: int) -> bool:
        """Returns whether SLAM had started by this stamp. Its links may be on another clock."""
        links = [step.link for step in self.correction if not step.link.timeless]
        return stamp == 0 or all(link.samples[0].stamp <= stamp + SAME_INSTANT for link in links)


class Rig:
    """Resolves the frames of one tf tree."""

    def __init__(self, poses: PoseBuffer, settings: Settings) -> None:
        self._poses = poses
        self.named_world = frame_name(settings.map_frame)
        self._named_sensor = frame_name(settings.sensor_frame)
        self._pose_topic = settings.pose_topic
        self._chains: dict[str, list[Chain]] = {}
        self._bolted: dict[str, dict[str, Transform]] = {}
        self._layout = 0

    def best_chain(self, frame: str, stamp: int) -> Chain:
        """Returns the way from this frame to the named world, or else to the best one."""
        if self.named_world:
            return self.chain_to(self.named_world, frame)
        self._forget_if_changed()
        if frame not in self._chains:
            self._chains[frame] = self._candidates(frame)
        return next(chain for chain in self._chains[frame] if chain.has_begun(stamp))

    def chain_to(self, world: str, frame: str) -> Chain:
        """Returns the way from this frame to that world, or raises NoPoseError."""
        route = self._poses.route(world, frame)
        rank = self._rank(frame, route)
        return _chain(frame, route, Rank.TOP if rank is None else rank)

    def check_source(self, frame: str, chain: Chain) -> None:
        """Raises NoPoseError if there are poses that the frame should have, and is cut off from."""
        links = self._poses.links
        named = next((link for link in links if link.source in NAMED_SOURCES), None)
        if self._pose_topic and not named:
            raise NoPoseError(f"no pose has come on {self._pose_topic}")
        if named and not (self.is_world(frame) or any(s.link is named for s in chain.motion)):
            child = named.child if named.child != UNNAMED_CHILD else self._poses.pose_frame
            raise NoPoseError(
                f"the poses are those of {child!r} in {named.parent!r}, and tf does not lead from "
                f"{frame!r} through them to {chain.world!r}; set pose_frame or map_frame"
            )
        if chain.is_fixed or self.named_world:
            return
        linked = self._poses.routes_from(frame)
        for link in links:
            is_odometry = link.source is Source.FOUND_TOPIC or is_world_name(link.parent)
            is_robot = not (link.timeless or is_world_name(link.child) or link.child in linked)
            if is_odometry and is_robot and link.child != UNNAMED_CHILD:
                raise NoPoseError(
                    f"no transform links {chain.world!r} to {link.child!r}, which has odometry in "
                    f"{link.parent!r}; publish or record the sensor's mount on /tf_static"
                )

    def _candidates(self, frame: str) -> list[Chain]:
        """Returns the chains that may lead to the world, the best first."""
        routes = self._poses.routes_from(frame).values()
        ranked = ((route, self._rank(frame, route)) for route in routes)
        chains = [_chain(frame, route, rank) for route, rank in ranked if rank is not None]
        # The search lists the routes through the most trusted odometry topic first.
        topics = [step.link.topic for chain in chains for step in chain.motion if step.link.topic]

        def preference(chain: Chain) -> tuple[bool, Rank, bool, bool, int]:
            links = [step.link for step in chain.motion]
            return (
                any(link.source in NAMED_SOURCES for link in links),
                chain.rank,
                all(link.topic in ("", *topics[:1]) for link in links),
                base_name(chain.world) == "map",
                len(chain.motion) + len(chain.correction),
            )

        return sorted(chains, key=preference, reverse=True)

    def _rank(self, frame: str, route: Route) -> Rank | None:
        """Returns the rank of the frame at the route's end, or None if it cannot be the world."""
        if not route:
            return Rank.ABOVE if self.is_world(frame) else Rank.OWN
        *way, last = route
        if not all(s.upward or s.link.timeless or _has_named_source(route) for s in way):
            return None
        if not last.upward:
            is_on_robot = not any(is_world_name(step.start) for step in route)
            is_upside_down = is_on_robot and is_world_name(last.end) and not last.link.timeless
            return Rank.BELOW if is_upside_down else None
        links = [step.link for step in route]
        if any(link.source is Source.FOUND_TOPIC for link in links):
            return Rank.ON_TOPIC
        if self.is_world(frame) or _has_named_source(route):
            return Rank.ABOVE
        # Some drivers tie their sensor to `map` with a constant link, which says nothing.
        is_constant = not way and base_name(last.end) == "map" and not last.link.varies
        is_still = is_constant or all(link.timeless for link in links)
        has_world = any(self.is_world(step.end) for step in route)
        return Rank.ABOVE if has_world and not is_still else Rank.TOP

    def is_world(self, frame: str) -> bool:
        """Returns whether the frame has a world's name, or a robot's base moves in it."""
        if is_world_name(frame) or is_base_name(frame) or is_sensor_name(frame):
            return is_world_name(frame)
        steps = (route[0] for route in self._poses.routes_from(frame).values() if len(route) == 1)
        return any(not s.upward and s.link.varies and is_base_name(s.end) for s in steps)

    def sensor_of(self, frame: str) -> str | None:
        """Returns the frame from which a cloud in this one was measured, if that is known."""
        if self._named_sensor:
            return self._named_sensor
        is_world = self.is_world(frame)
        if not (is_world or is_base_name(frame)):
            return frame
        routes = self._poses.routes_from(frame).items()
        below = {name: route for name, route in routes if route and not route[-1].upward}
        if not is_world:
            return _only_lidar(below) or frame
        # The robot hangs from the world by a moving link, whichever way up that is published.
        roots = [
            name
            for name, route in routes
            if route and not (is_world_name(name) or route[-1].link.timeless)
            if all(self.is_world(step.start) for step in route)
        ]
        bases = [name for name in roots if is_base_name(name) or base_name(name) == "body"]
        robots = bases or roots
        return _only_lidar(below) or (robots[0] if len(robots) == 1 else None)

    def base_of(self, sensor: str) -> str:
        """Returns base_link, or else the highest frame that static links tie the sensor to."""
        base = sensor
        for frame, route in self._poses.routes_from(sensor).items():
            if route and route[-1].upward and base_name(frame) == "base_link":
                return frame
            if all(step.upward and step.link.timeless for step in route):
                base = base if is_world_name(frame) else frame
        return base

    def bolted_to(self, base: str) -> dict[str, Transform]:
        """Returns T_base_part for the fixed parts of the robot that SLAM may give the poses of."""
        self._forget_if_changed()
        if base not in self._bolted:
            self._bolted[base] = {
                frame: self._poses.along(route, LATEST).inverse()
                for frame, route in self._poses.routes_from(base).items()
                if not route or is_tracked_name(frame) or frame == self._poses.pose_frame
                if not any(step.link.varies or is_world_name(step.end) for step in route)
            }
        return self._bolted[base]

    def odometry_of(self, frame: str) -> Link | None:
        """Returns the link that shows the motion of the sensor whose clouds are in this frame."""
        try:
            return self.best_chain(self.sensor_of(frame) or frame, 0).odometry
        except NoPoseError:
            return None

    def _forget_if_changed(self) -> None:
        if self._layout != self._poses.layout or len(self._chains) > MOST_LINKS:
            self._chains, self._bolted, self._layout = {}, {}, self._poses.layout


def _chain(frame: str, route: Route, rank: Rank) -> Chain:
    """Cuts the route at the first world frame in which the sensor moves."""
    has_moved, length = False, 0
    for step in () if is_world_name(frame) else route:
        has_moved |= not step.link.timeless
        length += 1
        if has_moved and (is_world_name(step.end) or step.link.source in NAMED_SOURCES):
            break
    frames = [frame, *(step.end for step in route)]
    return Chain(frames[-1], rank, frames[length], route[:length], route[length:])


def _has_named_source(route: Route) -> bool:
    return any(step.link.source in NAMED_SOURCES and step.upward for step in route)


def _only_lidar(routes: dict[str, Route]) -> str | None:
    """Returns the frame with a LiDAR's name, if the frames hold exactly one LiDAR."""
    sensors = [frame for frame in routes if is_sensor_name(frame) and "imu" not in frame]
    # A sensor's mount or housing often has a LiDAR's name too, and lies on the way to it.
    on_the_way = {step.start for frame in sensors for step in routes[frame]}
    ends = [frame for frame in sensors if frame not in on_the_way]
    return ends[0] if len(ends) == 1 else None
