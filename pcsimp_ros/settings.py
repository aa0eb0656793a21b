"""Every setting, once: the source of defaults, checks, flags, ROS descriptors and the docs."""

import difflib
import numbers
import os
from dataclasses import dataclass, field, fields, replace
from typing import Any, cast

from pcsimp_ros.errors import SettingError

MOST_POINTS = 200_000_000
"""The largest cloud that is read or reduced."""


@dataclass(frozen=True)
class Rule:
    """What a setting means and which values it takes."""

    group: str
    kind: type
    help: str
    low: float = 0
    high: float = 0
    above_low: bool = False
    choices: tuple[str, ...] = ()
    optional: bool = False
    live: bool = True

    @property
    def allowed(self) -> str:
        if self.choices:
            return " or ".join(self.choices)
        if self.kind is bool:
            return "true or false"
        if self.kind is str:
            return "text"
        noun = "a whole number" if self.kind is int else "a number"
        low, high = (f"{v:,}" if self.kind is int else f"{v:g}" for v in (self.low, self.high))
        span = f"above {low} and at most" if self.above_low else f"from {low} to"
        return f"{noun} {span} {high}"

    def check(self, name: str, value: Any) -> Any:
        """Returns the value as the setting's own type."""
        if value is None and self.optional:
            return None
        if self.kind in (bool, str):
            fits = isinstance(value, self.kind) and (not self.choices or value in self.choices)
        else:
            fits = (
                isinstance(value, numbers.Real)
                and not isinstance(value, bool)
                and self.low <= cast(float, value) <= self.high
                and not (self.above_low and value == self.low)
                and (self.kind is float or float(value).is_integer())
            )
        if not fits:
            raise SettingError(f"{name} must be {self.allowed}, not {value!r}")
        return self.kind(value)


def _setting(default: Any, group: str, kind: type, text: str, *span: float, **rule: Any) -> Any:
    rule |= dict(zip(("low", "high"), span, strict=False), optional=default is None)
    return field(default=default, metadata={"rule": Rule(group, kind, text, **rule)})


def _size(group: str, text: str, high: float = 1e15) -> Any:
    """An optional positive number."""
    return _setting(None, group, float, text, 0, high, above_low=True)


# fmt: off
@dataclass(frozen=True)
class Settings:
    """Lengths are in the cloud's own unit, which in ROS is the metre. None means not set."""

    ratio: float = _setting(
        0.1, "count", float, "Share of the valid points to keep", 0, 1, above_low=True)
    points: int | None = _setting(
        None, "count", int, "Number of points to keep; overrides ratio", 1, MOST_POINTS)
    min_points: int = _setting(
        100, "count", int, "Fewest points that ratio may leave", 1, MOST_POINTS)

    method: str = _setting(
        "adaptive", "method", str, "adaptive suits LiDAR; paper is Hu et al. as published",
        choices=("adaptive", "paper"))
    feature_ratio: float = _setting(
        0.4, "method", float, "Emphasis on edges and corners; for paper, the share of them kept",
        0, 1)
    threads: int | None = _setting(
        None, "method", int, "Threads for one cloud; if not set, the cores, up to four", 1, 256)
    seed: int = _setting(
        0, "method", int, "Seed of mini-batch k-means and of random starts", 0, 2**32 - 1)
    clusters: int | None = _setting(
        None, "method", int, "Clusters of the partition; if not set, 5 to 150 by size", 1, 2000)

    neighbours: int = _setting(
        15, "hu", int, "Points in the neighbourhood that gives curvature", 4, 64)
    z_threshold: float = _setting(
        0.6, "hu", float, "Z-score of curvature that a feature exceeds", -10, 10)
    high_curvature: float = _setting(
        0.3, "hu", float, "Share of points whose curvature counts as high", 0, 1, above_low=True)
    partition: str = _setting(
        "minibatch", "hu", str, "Prototypes of paper: mini-batch k-means, or Zhang et al.'s",
        choices=("minibatch", "density"))
    ring_ratio: float = _setting(
        0.6, "hu", float, "Share of a subcluster that paper peels off as a ring", 0.05, 1)
    ring_stop: int = _setting(
        80, "hu", int, "Subcluster size at which paper stops peeling", 1, MOST_POINTS)

    directions: int = _setting(
        4, "zhang", int, "Contour directions in each of the three planes; even", 2, 32)
    density: str = _setting(
        "area", "zhang", str, "Density from the contour's polygon, or from its extents",
        choices=("area", "extent"))
    density_stop: bool = _setting(
        True, "zhang", bool, "Rest a cluster once it is dense enough or its density is steady")
    sigma: float | None = _size(
        "zhang", "Volume a point at which a cluster rests; if not set, from scanner or data", 1e45)
    scanner_step: float | None = _size("zhang", "Scanner's angular step in degrees, for sigma", 90)
    scanner_range: float | None = _size("zhang", "Scanner's working range, for sigma")
    scanner_error: float | None = _size("zhang", "Scanner's range error, plus or minus, for sigma")
    bandwidth: float | None = _size("zhang", "Width of the mean shift; if not set, from the data")
    adjacency: float | None = _size(
        "zhang", "Widest gap between adjacent clusters; if not set, from the data")
    start: str = _setting(
        "split", "zhang", str, "First centres: by bisection, or seeded random points",
        choices=("split", "random"))
    max_iterations: int = _setting(100, "zhang", int, "Most k-means iterations", 1, 10_000)

    cluster_fields: bool = _setting(
        False, "output", bool, "Add cluster, membership and feature fields to the output")
    cluster_labels: bool = _setting(False, "output", bool, "Add text labels to the markers")
    max_message_points: int = _setting(
        10_000_000, "output", int, "Messages with more points are refused", 1, MOST_POINTS)

    map_points: int = _setting(
        500_000, "map", int, "The map's budget of points", 1, 20_000_000, live=False)
    map_frame: str = _setting(
        "", "map", str, "Frame of the map; if empty, the one that the sensor moves in", live=False)
    pose_topic: str = _setting(
        "", "map", str, "Odometry or PoseStamped topic to take poses from, beside tf", live=False)
    pose_frame: str = _setting(
        "", "map", str, "Frame whose pose a PoseStamped gives; if empty, the sensor's base",
        live=False)
    sensor_frame: str = _setting(
        "", "map", str, "Frame of the sensor, if clouds come in another; if empty, found in tf",
        live=False)
    min_range: float = _setting(0.0, "map", float, "Nearer points stay out of the map", 0, 1e15)
    max_range: float | None = _size("map", "Farther points stay out of the map")
    parked_gap: float | None = _setting(
        None, "map", float,
        "A still sensor adds no point this near one seen; if not set, 0.02 in scans, else 0.06",
        1e-4, 10)
    precision: float | None = _size(
        "file", "Coordinate step in LAS and Draco; if not set, 0.001 in maps, else the finest", 1e6)

    mode: str = _setting(
        "frame", "node", str, "Reduce each frame, build a map, or both",
        choices=("frame", "map", "both"), live=False)
    lossless: bool = _setting(
        False, "node", bool, "Answer every frame in order instead of taking the newest", live=False)
    autostart: bool = _setting(
        True, "node", bool, "Configure and activate without a lifecycle manager", live=False)
    # Longer than the three seconds that Fast DDS can take to resend a pose lost among clouds.
    pose_wait: float = _setting(
        5.0, "node", float, "Seconds that a frame waits for its pose", 0.01, 60)
    map_period: float = _setting(
        5.0, "node", float, "Seconds between publications of a changed map", 0.1, 86_400)
    map_file: str = _setting(
        "", "node", str, "Where the map is saved; if empty, pcsimp_map.pcd in ~/.ros",
        live=False)
    resume: bool = _setting(
        False, "node", bool, "Load map_file at the start, extend it and save over it", live=False)
    autosave_period: float = _setting(
        60.0, "node", float, "Seconds between saves of a changed map; 0 turns them off", 0, 86_400)
    # fmt: on

    def __post_init__(self) -> None:
        for name, rule in RULES.items():
            value = getattr(self, name)
            if value is not DEFAULTS[name]:
                object.__setattr__(self, name, rule.check(name, value))
        if self.directions % 2:
            raise SettingError(f"directions must be even, not {self.directions}")
        if self.max_range is not None and self.max_range <= self.min_range:
            raise SettingError(f"max_range ({self.max_range}) must exceed min_range")

    def changed(self, **changes: Any) -> "Settings":
        for name in sorted(changes.keys() - RULES.keys()):
            close = difflib.get_close_matches(name, RULES, n=1)
            hint = f"; did you mean {close[0]}?" if close else ""
            raise SettingError(f"there is no setting named {name}{hint}")
        return replace(self, **changes) if changes else self

    @property
    def thread_count(self) -> int:
        return self.threads or min(cores(), 4)

    def budget(self, valid: int) -> int:
        """How many of so many valid points to keep, if they are distinct."""
        return self.points or max(self.min_points, round(self.ratio * valid))


RULES: dict[str, Rule] = {entry.name: entry.metadata["rule"] for entry in fields(Settings)}
DEFAULTS: dict[str, Any] = {entry.name: entry.default for entry in fields(Settings)}


def cores() -> int:
    """The cores that this process may run on."""
    return len(os.sched_getaffinity(0))
