"""What the usual names of tf frames and topics say about them."""

import re
from collections.abc import Collection
from functools import lru_cache

USUAL_WORLD = "map"
"""The name of a world that nothing else names."""
_WORLD_WORDS = {"map", "odom", "odometry", "world", "earth", "utm"}
_WORLD_NAMES = {"camera_init"}
"""LOAM and FAST-LIO give their world frame this name."""
_SENSOR = re.compile(r"lidar|laser|velodyne|livox|ouster|hesai|scan|^os\d?_")
_USUAL_ODOMETRY = ("odometry/filtered", "odom", "odometry")
"""The best known odometry topics, the most trusted first."""


def frame_name(frame_id: str) -> str:
    """Returns the name without the leading slash that ROS 1 allowed."""
    return frame_id.lstrip("/")


def base_name(frame: str) -> str:
    """Returns the name without a robot's prefix, in lower case."""
    return frame.rpartition("/")[2].lower()


@lru_cache(maxsize=4096)
def is_world_name(frame: str) -> bool:
    """Returns whether the name is one that frames fixed to the world usually have."""
    name = base_name(frame)
    words = name.split("_")
    if words[-1] in ("link", "wheel"):
        return False
    return name in _WORLD_NAMES or not _WORLD_WORDS.isdisjoint(words)


def is_base_name(frame: str) -> bool:
    """Returns whether the name is that of a robot's base, such as base_link or base_footprint."""
    return base_name(frame).startswith("base_") and not is_sensor_name(frame)


def is_sensor_name(frame: str) -> bool:
    """Returns whether the name is one that a LiDAR's own frame usually has."""
    return bool(_SENSOR.search(base_name(frame))) and not is_world_name(frame)


def is_tracked_name(frame: str) -> bool:
    """Returns whether SLAM programs give the poses of frames with such a name."""
    name = base_name(frame)
    return is_base_name(frame) or is_sensor_name(frame) or "imu" in name or name == "body"


def rank_odometry_topics(topics: Collection[str], sensor_topics: Collection[str]) -> list[str]:
    """Returns the topics that may be the odometry of the sensors' robot, the likeliest first."""

    def shared_namespaces(topic: str) -> int:
        namespace, _, rest = topic.lstrip("/").partition("/")
        return sum(bool(rest) and s.lstrip("/").startswith(f"{namespace}/") for s in sensor_topics)

    def familiarity(topic: str) -> int:
        matches = [f"/{topic.lower()}".endswith(f"/{usual}") for usual in _USUAL_ODOMETRY]
        return [*matches, True].index(True)

    return sorted(topics, key=lambda t: (-shared_namespaces(t), familiarity(t), t.count("/"), t))
