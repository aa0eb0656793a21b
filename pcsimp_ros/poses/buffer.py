"""The tf tree with each link's recent history, for live and recorded messages alike.

It is ours, and not tf2's, so that bags need no ROS and a frame may have more than one parent.
"""

import heapq
import math
from collections import defaultdict
from itertools import count
from typing import Any, NamedTuple

from pcsimp_ros.cloud.header import SECOND, Header
from pcsimp_ros.poses.link import REWIND, Link, NoPoseError, Query, Sample, Source
from pcsimp_ros.poses.names import frame_name, is_world_name, rank_odometry_topics
from pcsimp_ros.poses.transform import Pose, Transform

TF = "tf2_msgs/msg/TFMessage"
ODOMETRY = "nav_msgs/msg/Odometry"
POSE = "geometry_msgs/msg/PoseStamped"
HISTORY = 120 * SECOND
"""Poses are kept from this long before the oldest frame that may still come."""
MOST_SAMPLES, MOST_SAMPLES_IF_LOSSLESS = 20_000, 1_000_000
MOST_LINKS = 1000
"""Past this many, the unused link that was heard longest ago is forgotten."""
LARGEST_POSITION = 1e12
QUATERNION_LENGTHS = 0.5, 2.0
"""A quaternion whose length lies outside these is no rotation that was merely rounded."""
MOST_LISTED_FRAMES = 20
NAMED_SOURCES = Source.NAMED_TOPIC, Source.FILE
UNNAMED_CHILD = "(base)"
"""Stands for the robot's base, whose pose a message without a child frame gives."""


class Step(NamedTuple):
    """One link on the way from one frame to another."""

    link: Link
    upward: bool
    """Whether the way leads from the link's child to its parent."""
    start: str
    end: str


Route = tuple[Step, ...]


class PoseBuffer:
    """Takes tf and pose messages, and gives the transform between two frames at given times."""

    def __init__(self, pose_frame: str = "", *, is_lossless: bool = False) -> None:
        self.revision = 0
        """Counts the poses received."""
        self.layout = 0
        """Rises whenever a route may have changed."""
        self.needed_from = 0
        """The stamp that the slowest sensor has reached. In a replay, poses may run far ahead."""
        self.sensor_topics: set[str] = set()
        """The LiDAR topics, by whose namespace their robot's odometry topic is recognised."""
        self.pose_frame = frame_name(pose_frame)
        self._most_samples = MOST_SAMPLES_IF_LOSSLESS if is_lossless else MOST_SAMPLES
        self._links: dict[tuple[str, str, Source, str], Link] = {}
        """The one that was heard longest ago comes first."""
        self._parents: dict[str, list[Link]] = defaultdict(list)
        self._overruled: set[Link] = set()
        self._used: set[Link] = set()
        self._routes: dict[str, dict[str, Route]] = {}
        self._now = 0

    @property
    def links(self) -> list[Link]:
        """The links that are in force."""
        links = (link for rivals in self._parents.values() for link in rivals)
        return [link for link in links if link not in self._overruled]

    def add_transforms(self, message: Any, *, static: bool = False) -> None:
        """Takes a TFMessage."""
        source = Source.TF_STATIC if static else Source.TF
        for entry in message.transforms:
            child = frame_name(entry.child_frame_id)
            self._add(entry, child, entry.transform.translation, entry.transform.rotation, source)

    def add_pose(self, message: Any, *, found_on: str = "") -> None:
        """Takes an Odometry or a PoseStamped, which overrules tf.

        A message `found_on` a topic that the user did not name serves only where tf does not.
        """
        pose = getattr(message.pose, "pose", message.pose)
        child = frame_name(getattr(message, "child_frame_id", "")) or UNNAMED_CHILD
        source = Source.FOUND_TOPIC if found_on else Source.NAMED_TOPIC
        self._add(message, child, pose.position, pose.orientation, source, found_on)

    def add_file_pose(self, header: Header, pose: Pose) -> None:
        """Takes a pose of a trajectory file, which overrules tf."""
        self._record(header, UNNAMED_CHILD, pose, Source.FILE, "")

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
        key = parent, child, source, topic
        link = self._links.pop(key, None) or self._new_link(*key)
        self._links[key] = link
        self.revision += 1
        self._now = header.stamp
        kind = bool(link.samples), link.timeless, link.varies
        link.add(Sample(header.stamp, pose, self.revision))
        link.forget(self.needed_from - HISTORY, self._most_samples)

        rivals = self._parents[child]
        overruled = {each for each in rivals if any(_yields(each, rival) for rival in rivals)}
        has_changed = kind != (True, link.timeless, link.varies) or source is Source.TF_STATIC
        if has_changed or overruled != self._overruled.intersection(rivals):
            self._overruled = self._overruled.difference(rivals) | overruled
            self._routes.clear()
            self.layout += 1

    def _new_link(self, parent: str, child: str, source: Source, topic: str) -> Link:
        if len(self._links) >= MOST_LINKS:
            # A static link is not sent again, so those are the last to go.
            unused = (key for key, link in self._links.items() if link not in self._used)
            key = next((key for key in unused if key[2] is not Source.TF_STATIC), None)
            old = self._links.pop(key or min(self._links, key=self._is_used))
            self._overruled.discard(old)
            self._used.discard(old)
            self._parents[old.child].remove(old)
            if not self._parents[old.child]:
                del self._parents[old.child]
        link = Link(parent, child, source, topic)
        self._parents[child].append(link)
        return link

    def _is_used(self, key: tuple[str, str, Source, str]) -> bool:
        return self._links[key] in self._used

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
        """Dijkstra's search. Odometry comes from a named source, else tf, else a found topic."""
        links = self.links
        on_tf = [link for link in links if link.source in (Source.TF, Source.TF_STATIC)]
        steps: dict[str, list[Step]] = defaultdict(list)
        for link in links:
            child = self._child_of(link, start, on_tf)
            steps[child].append(Step(link, True, child, link.parent))
            steps[link.parent].append(Step(link, False, link.parent, child))
        found = rank_odometry_topics({link.topic for link in links} - {""}, self.sensor_topics)

        def price(link: Link) -> int:
            if link.source is Source.FOUND_TOPIC:
                return 2 + found.index(link.topic)
            is_odometry = is_world_name(link.parent) != is_world_name(link.child)
            return int(is_odometry and link.source not in NAMED_SOURCES)

        routes: dict[str, Route] = {}
        order = count()
        queue: list[tuple[int, int, int, str, Route]] = [(0, 0, next(order), start, ())]
        while queue:
            cost, length, _, frame, route = heapq.heappop(queue)
            if frame in routes:
                continue
            routes[frame] = route
            for step in steps[frame]:
                entry = max(cost, price(step.link)), length + 1, next(order)
                heapq.heappush(queue, (*entry, step.end, (*route, step)))
        return routes

    def _child_of(self, link: Link, start: str, on_tf: list[Link]) -> str:
        """A pose topic's own child frame comes first, then pose_frame, and then the base."""
        if link.child == UNNAMED_CHILD:
            return self.pose_frame or _static_top(start, on_tf)
        if link.source is Source.NAMED_TOPIC and self.pose_frame and link.child != start:
            carriers = (each for each in on_tf if not is_world_name(each.parent))
            if not any(link.child in (each.parent, each.child) for each in carriers):
                return self.pose_frame
        return link.child

    def route(self, target: str, source: str) -> Route:
        """Returns the way from `source` to `target`, or raises NoPoseError."""
        routes = self.routes_from(source)
        if target not in routes:
            above = [frame for frame, route in routes.items() if all(s.upward for s in route)]
            raise NoPoseError(
                f"no transform links {above[-1]!r} to {target!r} "
                f"({' -> '.join(map(repr, above))} is all there is); {self.describe_frames()}"
            )
        return routes[target]

    def lookup(self, target: str, source: str, query: Query) -> Transform:
        """Returns T_target_source at each of the query's stamps. Nothing is extrapolated."""
        return self.along(self.route(target, source), query)

    def along(self, route: Route, query: Query) -> Transform:
        """Returns the transform from the start of a route to its end."""
        moving = [step.link for step in route if not step.link.timeless]
        if query.stamps[0] == 0:
            query = _at_latest_common_time(moving, query)
        total: Transform | None = None
        for link, upward, _, _ in route:
            self._used.add(link)
            joins_worlds = is_world_name(link.parent) and is_world_name(link.child)
            # If nothing else moves a robot, a link between two world frames is its odometry.
            is_correction = joins_worlds and (len(moving) > 1 or is_world_name(route[0].start))
            transform = link.held(query, self._now) if is_correction else link.at(query)
            transform = transform if upward else transform.inverse()
            total = transform if total is None else transform @ total
        return Transform.identity() if total is None else total

    def describe_frames(self) -> str:
        """Lists the known frames, for a message about one that is missing."""
        frames = sorted({frame for key in self._links for frame in key[:2]} - {UNNAMED_CHILD})
        if not frames:
            return "no poses have come"
        unlisted = len(frames) - MOST_LISTED_FRAMES
        more = f" and {unlisted} more" if unlisted > 0 else ""
        return f"known frames: {', '.join(frames[:MOST_LISTED_FRAMES])}{more}"


def _yields(link: Link, rival: Link) -> bool:
    """Returns whether a link on tf gives way to another that gives the same child's pose."""
    if link is rival or not {link.source, rival.source} <= {Source.TF, Source.TF_STATIC}:
        return False
    # sick_scan_xd, for one, ties its sensor to `map` whatever tree the robot has.
    if _is_pinned_to_world(link) != _is_pinned_to_world(rival):
        return _is_pinned_to_world(link)
    last, rivals_last = link.samples[-1], rival.samples[-1]
    has_been_replaced = last.revision < rival.samples[0].revision
    if link.source is Source.TF:
        has_ended = last.stamp < rivals_last.stamp - REWIND
        return rival.source is Source.TF and has_been_replaced and has_ended
    if rival.source is Source.TF_STATIC:
        return has_been_replaced
    return rival.varies and rival.parent == link.parent


def _is_pinned_to_world(link: Link) -> bool:
    return is_world_name(link.parent) and not link.varies


def _static_top(frame: str, links: list[Link]) -> str:
    """Returns the highest frame on the robot that static transforms tie this one to."""
    parents = {link.child: link.parent for link in links if link.source is Source.TF_STATIC}
    while frame in parents and not is_world_name(parents[frame]):
        frame = parents.pop(frame)
    return frame


def _at_latest_common_time(links: list[Link], query: Query) -> Query:
    """Gives a cloud stamped 0 the latest time that all its links had reached, as tf2 does."""
    latest = [link.latest(query.revision) for link in links]
    stamps = [sample.stamp if sample else 0 for sample in latest]
    return query._replace(stamps=query.stamps[:1] + min(stamps, default=0))
