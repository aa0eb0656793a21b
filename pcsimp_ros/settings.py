"""Every setting, once: the source of defaults, checks, flags, ROS descriptors and the docs."""

import difflib
import os
import re
from dataclasses import dataclass, fields
from functools import cache
from typing import Any

from pcsimp_ros.errors import SettingError
from pcsimp_ros.setting_rules import Group, Rule, positive_or_unset, setting

MOST_POINTS = 200_000_000
"""The largest cloud that is read or reduced."""
USUAL_MAP_POINTS = 500_000
MOST_DEFAULT_THREADS = 4
"""One cloud gains little from more threads, and a robot has other work to do."""
_DAY = 86_400
_OTHER_PROGRAMS = {
    r"leaf_size.*|voxel_size.*|resolution": "max_gap, ratio or points",
    r"(min|max)_[xyz]|filter_limit_m..|filter_field_name": "crop_box or self_box",
    r"negative|invert": "self_box",
    r"mean_k|stddev.*|radius_search|search_radius|min_neighbors": "remove_outliers",
    r"output_frame": "target_frame",
    r"input_frame": "box_frame",
    r"input_topics": "points_topics",
    r"(lower|upper)_threshold|range_m(in|ax)": "crop_range",
    r"(min|max)_height": "scan_band or crop_box",
    r"(min|max)_angle": "veiling_angle",
    r"(lower|upper)_angle|angle_m(in|ax)": "crop_angles",
    r"angle_increment": "scan_step",
}
"""Our names for the parameters of pcl_ros, Autoware, laser_filters and pointcloud_to_laserscan."""


@dataclass(frozen=True)
class Settings:
    """Lengths are in the cloud's own unit, which in ROS is the metre. None means not set."""

    ratio: float = setting(
        0.1, Group.COUNT, "Keep this share of the valid points.", high=1, above_low=True
    )
    points: int | None = setting(
        None,
        Group.COUNT,
        "Keep exactly this many points, whatever ratio says.",
        kind=int,
        low=1,
        high=MOST_POINTS,
    )
    min_points: int = setting(
        100,
        Group.COUNT,
        "Keep at least this many points when ratio decides the count.",
        low=1,
        high=MOST_POINTS,
    )

    max_gap: float | None = positive_or_unset(
        Group.COUNT,
        "Keep few points, with no valid point farther than this from a kept one. It replaces "
        "ratio, and points then caps the count.",
    )

    crop_range: tuple[float, ...] = setting(
        (), Group.FILTERS, "Keep the points between these two ranges from the sensor.", lengths=(2,)
    )
    crop_angles: tuple[float, ...] = setting(
        (),
        Group.FILTERS,
        "Drop the points in these sectors around the cloud's z axis. Each pair of angles, in "
        "degrees from its x axis, gives a sector anticlockwise from the first to the second.",
        lengths=tuple(range(2, 33, 2)),
        is_sectors=True,
        low=-360,
        high=360,
    )
    crop_box: tuple[float, ...] = setting(
        (),
        Group.FILTERS,
        "Keep the points in this box: its lowest x, y and z, and then its highest. Two numbers "
        "give a band of heights.",
        lengths=(2, 6),
    )
    self_box: tuple[float, ...] = setting(
        (), Group.FILTERS, "Drop the points in this box, which are the robot's own.", lengths=(6,)
    )
    box_frame: str = setting(
        "",
        Group.FILTERS,
        "The two boxes are in this tf frame. If it is empty, that is target_frame, or else the "
        "cloud's own.",
        live=False,
    )
    veiling_angle: float | None = positive_or_unset(
        Group.FILTERS,
        "Drop a scan's veiling points, which lie behind a neighbour at under this many degrees "
        "from the beam.",
        high=45,
    )
    remove_outliers: bool = setting(
        False, Group.FILTERS, "Drop dust and other points that are too lonely for their range."
    )
    time_offset: float = setting(
        0.0,
        Group.FILTERS,
        "Add this many seconds to each frame's stamp, for a sensor that is on its own clock.",
        low=-(2**31),
        high=2**31,
        live=False,
    )
    target_frame: str = setting(
        "", Group.FILTERS, "Move each frame into this tf frame.", live=False
    )
    merge: bool = setting(
        False,
        Group.FILTERS,
        "Join the frames of all sensors into one cloud in target_frame, under one budget.",
        live=False,
    )

    map_points: int | None = setting(
        None,
        Group.MAP,
        f"The map holds at most this many points. If it is not set, that is {USUAL_MAP_POINTS:,}, "
        "but a resumed map keeps all of its own.",
        kind=int,
        low=1,
        high=20_000_000,
        live=False,
    )
    map_gap: float | None = setting(
        None,
        Group.MAP,
        "Nothing that belongs in the map is farther than this from one of its points, however "
        "large it gets. map_points then bounds only what is published. For a .site, it is 0.1 or "
        "the resumed site's if it is not set.",
        kind=float,
        low=0.005,
        high=100,
        live=False,
    )
    map_frame: str = setting(
        "",
        Group.MAP,
        "Build the map in this tf frame. If it is empty, the frame that the sensor moves in is "
        "found.",
        live=False,
    )
    pose_topic: str = setting(
        "",
        Group.MAP,
        "Take poses from this Odometry or PoseStamped topic, in preference to tf.",
        live=False,
    )
    pose_frame: str = setting(
        "",
        Group.MAP,
        "A PoseStamped or a trajectory gives the poses of this tf frame. If it is empty, that is "
        "the base, or for a trajectory the frame whose motion matches.",
        live=False,
    )
    sensor_frame: str = setting(
        "",
        Group.MAP,
        "Measure ranges from this tf frame. Set it if clouds come in a world frame and the sensor "
        "is not found.",
        live=False,
    )
    min_range: float = setting(
        0.0, Group.MAP, "Points nearer to the sensor than this stay out of the map.", high=1e15
    )
    max_range: float | None = positive_or_unset(
        Group.MAP, "Points farther from the sensor than this stay out of the map."
    )
    keep_moving: bool = setting(
        False, Group.MAP, "Keep traffic and other points that later or earlier frames see through."
    )
    refine_poses: str = setting(
        "auto",
        Group.MAP,
        "Register each frame to the map. With auto, that is done only for a planar scanner, "
        "planar odometry or no odometry, once frames clearly disagree.",
        choices=("auto", "on", "off"),
        live=False,
    )
    deskew: str = setting(
        "auto",
        Group.MAP,
        "Place each point at its own time. With auto, that is done in the map, unless the clouds "
        "prove to be de-skewed already. With on, it is always done, in reduced frames too.",
        choices=("auto", "on", "off"),
        live=False,
    )
    trajectory_topic: str = setting(
        "",
        Group.MAP,
        "Move the map with the route that SLAM corrects and publishes on this Path topic.",
        live=False,
    )
    map_resolution: float = setting(
        0.03,
        Group.MAP,
        "A measurement adds nothing to the map if an earlier one is in its cell of this size.",
        low=0.001,
        high=10,
        live=False,
    )
    parked_gap: float | None = setting(
        None,
        Group.MAP,
        "While the sensor stands still, it adds no point this near to one that it has seen. If it "
        "is not set, it is 0.02 for scans and 0.06 for clouds.",
        kind=float,
        low=1e-4,
        high=10,
    )

    scan_band: tuple[float, ...] = setting(
        (),
        Group.FLAT,
        "A scan that is made from a cloud sees the points between these heights. If it is empty, "
        "that is 0.25 below and above the sensor, but at least 0.1 above the robot's base. For a "
        "sensor that is not level, it starts at that 0.1.",
        lengths=(2,),
    )
    scan_step: float | None = setting(
        None,
        Group.FLAT,
        "The scan is a full circle of beams this many degrees apart. If it is not set, a scanner "
        "keeps its own beams, and a cloud gets 0.5.",
        kind=float,
        low=0.01,
        high=30,
    )
    grid_resolution: float = setting(
        0.05, Group.FLAT, "The occupancy grid has cells of this size.", low=0.005, high=100
    )
    grid_band: tuple[float, ...] = setting(
        (),
        Group.FLAT,
        "The grid's obstacles are the points between these heights above the sensor, or above a "
        "saved map's origin. If it is empty, that is from 0.25 to 2 above the floor.",
        lengths=(2,),
    )
    grid_levelling: str = setting(
        "auto",
        Group.FLAT,
        "With auto, the grid of a map whose frame leans is made in a level frame. With inverted, "
        "the map is also known to be upside down.",
        choices=("auto", "inverted", "off"),
    )

    method: str = setting(
        "adaptive",
        Group.METHOD,
        "The adaptive method suits LiDAR. The paper method is Hu et al.'s as published.",
        choices=("adaptive", "paper"),
    )
    feature_ratio: float = setting(
        0.4,
        Group.METHOD,
        "A higher value spends more points on edges and corners. The paper method keeps this "
        "share of them.",
        high=1,
    )
    threads: int | None = setting(
        None,
        Group.METHOD,
        "Use this many threads. If it is not set, one cloud gets a thread for each core, up to "
        "four.",
        kind=int,
        low=1,
        high=256,
    )
    seed: int = setting(
        0, Group.METHOD, "This seeds mini-batch k-means and random starts.", high=2**32 - 1
    )
    clusters: int | None = setting(
        None,
        Group.METHOD,
        "Divide the cloud into this many clusters. If it is not set, there are 5 to 150, by size.",
        kind=int,
        low=1,
        high=2000,
    )

    cluster_fields: bool = setting(
        False,
        Group.MESSAGES,
        "Add the fields cluster, membership and feature to each output point.",
    )
    cluster_labels: bool = setting(
        False, Group.MESSAGES, "Show each cluster's number in the markers."
    )
    upright_contours: bool = setting(
        False, Group.MESSAGES, "Draw each cluster's contours in the two upright planes as well."
    )
    max_message_points: int = setting(
        10_000_000,
        Group.MESSAGES,
        "Refuse a message that has more points than this.",
        low=1,
        high=MOST_POINTS,
    )

    precision: float | None = positive_or_unset(
        Group.FILES,
        "Coordinates in a file may be rounded to this step. If it is not set, it is 0.001 for a "
        "map and for .pcsimp, and 0.01 on the compressed topics. Otherwise it is the step that the "
        "coordinates already have, or else as fine as the format allows.",
        high=1e6,
    )
    map_bytes: int | None = setting(
        None,
        Group.FILES,
        "Save the best .pcsimp file that fits in this many bytes. It describes the surfaces, "
        "unless the points themselves fit.",
        kind=int,
        low=100,
        high=2**40,
        live=False,
    )
    max_error: float | None = positive_or_unset(
        Group.FILES,
        "Describe the surfaces in a .pcsimp file, with no given point farther than this from a "
        "decoded one, nor any decoded point from a given one.",
        live=False,
    )
    keep_fields: str = setting(
        "",
        Group.FILES,
        "Compress these fields besides the coordinates: all, none, or a list such as "
        "intensity,colour. If it is empty, files keep all, and topics keep those two.",
    )
    intensity_precision: float | None = positive_or_unset(
        Group.FILES,
        "Compression rounds intensities to this step. If it is not set, whole numbers and short "
        "decimals stay exact, and others get at least 256 levels.",
    )
    colour_precision: float | None = positive_or_unset(
        Group.FILES,
        "Compression rounds red, green and blue to this step. If it is not set, points keep them "
        "exactly.",
    )

    mode: str = setting(
        "frame",
        Group.NODE,
        "The node reduces each frame, builds a map, does both, or serves the map in map_file.",
        choices=("frame", "map", "both", "serve"),
        live=False,
    )
    points_topics: tuple[str, ...] = setting(
        (), Group.NODE, "Take clouds from each of these topics, in place of points.", live=False
    )
    scan_topics: tuple[str, ...] = setting(
        (), Group.NODE, "Take scans from each of these topics, in place of scan.", live=False
    )
    lossless: bool = setting(
        False,
        Group.NODE,
        "Answer every frame in order, instead of skipping to the newest under overload.",
        live=False,
    )
    autostart: bool = setting(
        True,
        Group.NODE,
        "Configure and activate the node without waiting for a lifecycle manager.",
        live=False,
    )
    # This is longer than the three seconds that Fast DDS can take to resend a pose.
    pose_wait: float = setting(
        5.0,
        Group.NODE,
        "A frame waits this many seconds for its pose before it is dropped.",
        low=0.01,
        high=60,
    )
    map_period: float = setting(
        5.0,
        Group.NODE,
        "Publish the map when it has changed, but at most once in this many seconds.",
        low=0.1,
        high=_DAY,
    )
    max_bitrate: float | None = setting(
        None,
        Group.NODE,
        "The compressed topics together send at most this many bits a second.",
        kind=float,
        low=10_000,
        high=1e12,
    )
    map_file: str = setting(
        "",
        Group.NODE,
        "Save the map to this file. If it is empty, the file is pcsimp_map.pcd in ~/.ros, or "
        "pcsimp_map.pcsimp with map_bytes or max_error, or else pcsimp_map.site with map_gap.",
        live=False,
    )
    resume: bool = setting(
        False, Group.NODE, "Load map_file at the start, extend it, and save over it.", live=False
    )
    autosave_period: float = setting(
        60.0,
        Group.NODE,
        "Save the map at intervals of this many seconds, if it has changed. 0 turns this off.",
        high=_DAY,
    )

    neighbours: int = setting(
        15,
        Group.HU,
        "A point's curvature is measured over this many nearest points.",
        low=4,
        high=64,
    )
    z_threshold: float = setting(
        0.6,
        Group.HU,
        "A feature's curvature has a Z-score above this among its neighbours.",
        low=-10,
        high=10,
    )
    high_curvature: float = setting(
        0.3,
        Group.HU,
        "A feature is among this share of the points that have the highest curvature.",
        high=1,
        above_low=True,
    )
    partition: str = setting(
        "minibatch",
        Group.HU,
        "The paper method finds its cluster centres by mini-batch k-means, or by Zhang et al.'s "
        "density-constrained k-means.",
        choices=("minibatch", "density"),
    )
    ring_ratio: float = setting(
        0.6,
        Group.HU,
        "The paper method peels this share off a subcluster to make each ring.",
        low=0.05,
        high=1,
    )
    ring_stop: int = setting(
        80,
        Group.HU,
        "The paper method stops peeling when this many points are left.",
        low=1,
        high=MOST_POINTS,
    )

    directions: int = setting(
        4,
        Group.ZHANG,
        "A cluster's contour is measured along this many directions in each of three planes. It "
        "must be even.",
        low=2,
        high=32,
    )
    density: str = setting(
        "area",
        Group.ZHANG,
        "A cluster's volume is estimated from the area of its contour, or from its extents.",
        choices=("area", "extent"),
    )
    density_stop: bool = setting(
        True,
        Group.ZHANG,
        "A cluster stops moving once it is dense enough, or once its density no longer changes.",
    )
    sigma: float | None = positive_or_unset(
        Group.ZHANG,
        "A cluster stops moving once its volume per point falls below this. If it is not set, it "
        "follows from the scanner or the data.",
        high=1e45,
    )
    scanner_step: float | None = positive_or_unset(
        Group.ZHANG,
        "The scanner's beams are this many degrees apart. Only sigma depends on it.",
        high=90,
    )
    scanner_range: float | None = positive_or_unset(
        Group.ZHANG, "The scanner works up to this range. Only sigma depends on it."
    )
    scanner_error: float | None = positive_or_unset(
        Group.ZHANG,
        "The scanner's ranges err by up to this much either way. It gives flat clusters a "
        "thickness.",
    )
    bandwidth: float | None = positive_or_unset(
        Group.ZHANG,
        "A cluster's centre moves to the mean of its points within this distance. If it is not "
        "set, it follows from the data.",
    )
    adjacency: float | None = positive_or_unset(
        Group.ZHANG,
        "Two clusters are adjacent if the gap between them is at most this. If it is not set, it "
        "follows from the data.",
    )
    start: str = setting(
        "split",
        Group.ZHANG,
        "The first centres come from splitting the cloud repeatedly, or are random points.",
        choices=("split", "random"),
    )
    max_iterations: int = setting(
        100,
        Group.ZHANG,
        "K-means stops after this many iterations at the latest.",
        low=1,
        high=10_000,
    )

    def __post_init__(self) -> None:
        self._take(
            {name: value for name, value in vars(self).items() if value is not DEFAULTS[name]}
        )

    def _take(self, values: dict[str, Any]) -> None:
        """Checks and stores these values, and then checks that all go together."""
        for name, value in values.items():
            if name not in RULES:
                raise SettingError(unknown_setting(name))
            vars(self)[name] = RULES[name].check(name, value)
        if self.directions % 2:
            raise SettingError(f"directions must be even, not {self.directions}")
        if self.max_range is not None and self.max_range <= self.min_range:
            raise SettingError(f"max_range ({self.max_range}) must exceed min_range")
        if self.merge and not self.target_frame:
            raise SettingError("merge needs a target_frame to join the sensors' frames in")
        if self.max_gap and self.method == "paper":
            raise SettingError("max_gap needs the adaptive method; leave out one of the two")
        if self.map_bytes and self.max_error:
            raise SettingError("a number of bytes and max_error cannot both be promised; give one")

    def changed(self, **changes: Any) -> "Settings":
        """Returns a copy with these values, or raises an error that names the first bad one."""
        if not changes:
            return self
        # This runs for every frame, and dataclasses.replace would check all the other values again.
        settings = object.__new__(Settings)
        vars(settings).update(vars(self))
        settings._take(changes)
        return settings

    @property
    def thread_count(self) -> int:
        """How many threads work on one cloud."""
        return self.threads or min(cores(), MOST_DEFAULT_THREADS)

    @property
    def filters(self) -> bool:
        """Whether any filter is on."""
        crops = self.crop_box or self.self_box or self.crop_range or self.crop_angles
        return bool(crops or self.veiling_angle or self.remove_outliers)

    @property
    def map_budget(self) -> int:
        """How many points a new map holds at most."""
        return self.map_points or USUAL_MAP_POINTS

    def budget(self, valid: int) -> int:
        """Returns how many of so many valid points to keep, if they are distinct."""
        return self.points or max(self.min_points, round(self.ratio * valid))


RULES: dict[str, Rule] = {entry.name: entry.metadata["rule"] for entry in fields(Settings)}
DEFAULTS: dict[str, Any] = {entry.name: entry.default for entry in fields(Settings)}
DEFAULT_SETTINGS = Settings()


def names_in(*groups: Group) -> set[str]:
    """Returns the names of the settings in these groups."""
    return {name for name, rule in RULES.items() if rule.group in groups}


MAP_SETTINGS = names_in(Group.METHOD, Group.HU, Group.ZHANG, Group.MAP, Group.FILES, Group.FILTERS)
"""The settings that the map of a recording heeds."""
MAP_SETTINGS |= {"pose_wait", "max_message_points"}
MAP_SETTINGS -= {"target_frame", "merge"}


def unknown_setting(name: str) -> str:
    """Says that there is no such setting, and which of ours may be meant."""
    last = name.rpartition(".")[2]
    if last == "keep_organized":
        return f"there is no setting named {name}, since the output is never organised in rows"
    theirs = (ours for pattern, ours in _OTHER_PROGRAMS.items() if re.fullmatch(pattern, last))
    meant = next(theirs, None) or "".join(difflib.get_close_matches(last, RULES, n=1))
    return f"there is no setting named {name}" + (f"; did you mean {meant}?" if meant else "")


def settings_for(function: str, given: dict[str, Any], used: set[str]) -> Settings:
    """Refuses a setting that the function would ignore, unless it has its default value."""
    settings = DEFAULT_SETTINGS.changed(**given)
    for name in sorted(given.keys() - used):
        if getattr(settings, name) != DEFAULTS[name]:
            raise SettingError(f"{function}() does not use {name}; leave it out")
    return settings


@cache
def cores() -> int:
    """Returns how many cores this process was allowed when this was first asked."""
    return len(os.sched_getaffinity(0))
