"""Recordings. Whatever a bag holds, its messages are presented as ROS 2 CDR.

rosbags has the types and ROS 1. Its rosbag2 reader and writer lose publish times, write-ahead logs
and types without definitions, so `mcap` and `sqlite3` hold those files.
"""

from collections.abc import Mapping
from pathlib import Path

from pcsimp_ros.io.sites import is_site

BAG_SUFFIXES = (".bag", ".mcap", ".db3", ".zstd", ".active")
METADATA = "metadata.yaml"


def is_bag(path: Path) -> bool:
    """Returns whether the path is meant as a bag. This needs none of the optional packages."""
    is_folder = path.is_dir() and not is_site(path)
    return is_folder or path.suffix.lower() in BAG_SUFFIXES or path.name == METADATA


def describe_losses(lost: Mapping[tuple[str, str], int]) -> list[str]:
    """Returns a sentence for each topic and cause for which a bag has left messages out."""
    return [
        f"{count:,} messages of {name} were left out: {why}" for (name, why), count in lost.items()
    ]
