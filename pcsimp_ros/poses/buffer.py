"""The tf tree with each link's recent history, for live and recorded messages alike.

It is ours, and not tf2's, so that bags need no ROS and a frame may have more than one parent.
"""

import heapq
import math
from collections import defaultdict
from itertools import count
from typing import Any, NamedTuple

from pcsimp_ros.cloud.header import Header
from pcsimp_ros.poses.link import HISTORY, REWIND, Link, NoPoseError, Query, Sample, Source
from pcsimp_ros.poses.names import base_name, frame_name, is_world_name, rank_odometry_topics
from pcsimp_ros.poses.transform import Pose, Transform

TF = "tf2_msgs/msg/TFMessage"
ODOMETRY = "nav_msgs/msg/Odometry"
POSE = "geometry_msgs/msg/PoseStamped"
MOST_LINKS = 2000
LARGEST_POSITION = 1e12
QUATERNION_LENGTHS = 0.5, 2.0
"""A quaternion whose length lies outside these is no rotation that was merely rounded."""
MOST_LISTED_FRAMES = 20
_BASE = "(pose topic)"
"""Stands for the sensor's base, whose pose a message without a child frame gives."""


class Step(NamedTuple):
    """One link on the way from one frame to another."""

    link: Link
    upward: bool
    """Whether the way leads from the link's child to its parent."""

    @property
    def end(self) -> str:
        """The frame that the step leads to."""
        return self.link.parent if self.upward else self.link.child


Route = tuple[Step, ...]


class PoseBuffer:
    """Takes tf and pose messages, and gives the transform between two frames at given times."""

    def __init__(self, pose_frame: str = "") -> None:
        self.revision = 0
        """Counts the poses received."""
        self.sensor_topics: set[str] = set()
        """The LiDAR topics, by whose namespace their robot's odometry topic is recognised."""
        self._pose_frame = frame_name(pose_frame)
        self._links: dict[tuple[str, str, Source, str], Link] = {}
        self._links_to: dict[str, list[Link]] = defaultdict(list)
        self._routes: dict[str, dict[str, Route]] = {}
        self._in_use: set[Link] = set()

    def add_transforms(self, message: Any, *, static: bool = False) -> None:
        """Takes a TFMessage."""
        source = Source.TF_STATIC if static else Source.TF
        for entry in message.transforms:
            child = frame_name(entry.child_frame_id)
            self._add(entry, child, entry.transform.translation, entry.transform.rotation, source)

    def add_pose(self, message: Any, *, found_on: str = "") -> None:
        """Takes an Odometry or a PoseStamped, which overrules tf for the same frame.

        A message `found_on` a topic that the user did not name serves only where tf does not.
        """
        pose = getattr(message.pose, "pose", message.pose)
        child = frame_name(getattr(message, "child_frame_id", "")) or self._pose_frame or _BASE
        source = Source.FOUND_TOPIC if found_on else Source.POSE_TOPIC
        self._add(message, child, pose.position, pose.orientation, source, found_on)

    def add_base_pose(self, header: Header, pose: Pose) -> None:
        """Takes a pose of a trajectory file, as if it were a PoseStamped on the pose topic."""
        self._record(header, self._pose_frame or _BASE, pose, Source.POSE_TOPIC, "")

    def base_of(self, sensor: str) -> str:
        """Returns the frame whose poses a Path gives: base_link, or what carries the sensor."""
        if self._pose_frame:
            return self._pose_frame
        base = sensor
        for frame, route in self.routes_from(sensor).items():
            is_bolted = all(step.upward and step.link.timeless for step in route)
            if route and route[-1].upward and base_name(frame) == "base_link":
                return frame
            if is_bolted and not is_world_name(frame):
                base = frame
        return base

    def _add(
        self, message: Any, child: str, position: Any, turn: Any, source: Source, topic: str = ""
    ) -> None:
        xyz = (position.x, position.y, position.z)
        length = math.hypot(turn.x, turn.y, turn.z, turn.w)
        shortest, longest = QUATERNION_LENGTHS
        if all(abs(value) < LARGEST_POSITION for value in xyz) and shortest < length < longest:
            quaternion = (turn.x / length, turn.y / length, turn.z / length, turn.w / length)
            self._record(Header.of(message), child, xyz + quaternion, source, topic)

    def _record(self, header: Header, child: str, pose: Pose, source: Source, topic: str) -> None:
        parent = frame_name(header.frame_id)
        if not (parent and child) or parent == child:
            return
        link = self._links.get((parent, child, source, topic))
        if link is None:
            if len(self._links) >= MOST_LINKS:
                return
            link = self._links[parent, child, source, topic] = Link(parent, child, source, topic)
            self._links_to[child].append(link)
            self._routes.clear()
        self.revision += 1
        link.add(Sample(header.stamp, pose, self.revision))
        rivals = self._links_to[child]
        if len(rivals) > 1 and set(_links_in_use(rivals)) != self._in_use.intersection(rivals):
            self._routes.clear()

    def time_jumped_back(self, stamp: int) -> None:
        """Distrusts each link that is far ahead of `stamp`, until that link is heard again."""
        for link in self._links.values():
            link.in_doubt = not link.timeless and link.samples[-1].stamp > stamp + REWIND

    def routes_from(self, start: str) -> dict[str, Route]:
        """Returns the way to every frame that is linked to `start`, by the best sources."""
        if start not in self._routes:
            if len(self._routes) >= MOST_LINKS:
                self._routes.clear()
            self._routes[start] = self._search(start)
        return self._routes[start]

    def _search(self, start: str) -> dict[str, Route]:
        """Dijkstra's search, in which a found topic costs more than any number of other links."""
        self._in_use = {
            link for rivals in self._links_to.values() for link in _links_in_use(rivals)
        }
        links = [link for link in self._links.values() if link in self._in_use]
        found_topics = {link.topic for link in links if link.topic}
        ranking = ["", *rank_odometry_topics(found_topics, self.sensor_topics)]
        steps: dict[str, list[Step]] = defaultdict(list)
        base = _static_top(start, links)
        for link in links:
            if link.child == _BASE:
                if base != link.parent:
                    steps[base].append(Step(link, upward=True))
            elif not (link.child == base and self._is_overruled_by_base_pose(link)):
                steps[link.child].append(Step(link, upward=True))
                steps[link.parent].append(Step(link, upward=False))

        routes: dict[str, Route] = {}
        order = count()
        queue: list[tuple[int, int, int, str, Route]] = [(0, 0, next(order), start, ())]
        while queue:
            rank, length, _, frame, route = heapq.heappop(queue)
            if frame in routes:
                continue
            routes[frame] = route
            for step in steps[frame]:
                cost = max(rank, ranking.index(step.link.topic))
                heapq.heappush(queue, (cost, length + 1, next(order), step.end, (*route, step)))
        return routes

    def _is_overruled_by_base_pose(self, link: Link) -> bool:
        named = any(rival.source is Source.POSE_TOPIC for rival in self._links_to.get(_BASE, ()))
        return named and link.source is not Source.POSE_TOPIC

    def is_overruled(self, frame: str) -> bool:
        """Returns whether the frame has links, but all of them have given way to others."""
        has_links = any(frame in key[:2] for key in self._links)
        return has_links and len(self.routes_from(frame)) == 1

    def route(self, target: str, source: str) -> Route:
        """Returns the way from `source` to `target`, or raises NoPoseError."""
        routes = self.routes_from(source)
        if target not in routes:
            above = [frame for frame, route in routes.items() if is_upward(route)]
            raise NoPoseError(
                f"no transform links {above[-1]!r} to {target!r} "
                f"({' -> '.join(map(repr, above))} is all there is); {self.describe_frames()}"
            )
        return routes[target]

    def lookup(self, target: str, source: str, query: Query) -> Transform:
        """Returns T_target_source at each of the query's stamps. Nothing is extrapolated."""
        route = self.route(target, source)
        if query.stamps[0] == 0:
            query = _at_latest_common_time(route, query)
        total = Transform.identity()
        for link, upward in route:
            try:
                transform = link.at(query)
            except NoPoseError as error:
                error.link = link
                raise
            total = (transform if upward else transform.inverse()) @ total
        return total

    def describe_frames(self) -> str:
        """Lists the known frames, for a message about one that is missing."""
        frames = sorted({frame for key in self._links for frame in key[:2]})
        if not frames:
            return "no poses have come"
        unlisted = len(frames) - MOST_LISTED_FRAMES
        more = f" and {unlisted} more" if unlisted > 0 else ""
        return f"known frames: {', '.join(frames[:MOST_LISTED_FRAMES])}{more}"


def is_upward(route: Route) -> bool:
    """Returns whether the way leads only from children to parents."""
    return all(step.upward for step in route)


def is_on_another_clock(link: Link, stamp: int) -> bool:
    """Returns whether the link's stamps are too far from this one to share its clock."""
    return stamp != 0 and not link.timeless and abs(link.samples[-1].stamp - stamp) > HISTORY


def _links_in_use(rivals: list[Link]) -> list[Link]:
    """Decides between the links that give one child's pose."""
    if len(rivals) == 1:
        return rivals
    # sick_scan_xd, for one, ties its sensor to `map` whatever tree the robot has.
    real = [
        link
        for link in rivals
        if link.varies or link.source is Source.POSE_TOPIC or not is_world_name(link.parent)
    ] or rivals
    if any(link.source is Source.POSE_TOPIC for link in real):
        kept = (Source.POSE_TOPIC, Source.TF_STATIC)
        named = {link.parent for link in real if link.source is Source.POSE_TOPIC}
        return [
            link
            for link in real
            if link.source is Source.POSE_TOPIC
            or (link.source in kept and link.parent not in named)
        ]
    # A child that tf has moved to another parent no longer hangs from the old one.
    on_tf = [link for link in real if link.source is Source.TF]
    newest = max(on_tf, key=lambda link: link.samples[-1].revision, default=None)
    in_use = []
    for link in real:
        if newest and link.source is Source.TF:
            has_ended = link.samples[-1].stamp < newest.samples[-1].stamp - REWIND
            if has_ended and link.samples[-1].revision < newest.samples[0].revision:
                continue
        is_superseded = link.source is Source.TF_STATIC and any(
            (other.source is Source.TF and other.varies and other.parent == link.parent)
            or (
                other.source is Source.TF_STATIC
                and other.samples[0].revision > link.samples[0].revision
            )
            for other in real
        )
        if not is_superseded:
            in_use.append(link)
    return in_use


def _static_top(frame: str, links: list[Link]) -> str:
    """Returns the highest frame that static transforms tie this one to."""
    parents = {link.child: link.parent for link in links if link.source is Source.TF_STATIC}
    while frame in parents:
        frame = parents.pop(frame)
    return frame


def _at_latest_common_time(route: Route, query: Query) -> Query:
    """Gives a cloud stamped 0 the latest time that all its links had reached, as tf2 does."""
    latest = [link.latest(query.revision) for link, _ in route if not link.timeless]
    stamps = [sample.stamp if sample else 0 for sample in latest]
    return query._replace(stamps=query.stamps[:1] + min(stamps, default=0))
