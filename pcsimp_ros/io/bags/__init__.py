"""Recordings. Whatever a bag holds, its messages are presented as ROS 2 CDR."""

from pathlib import Path

BAG_SUFFIXES = (".bag", ".mcap", ".db3", ".zstd", ".active")
METADATA = "metadata.yaml"


def is_bag(path: Path) -> bool:
    """Returns whether the path is meant as a bag. This needs none of the optional packages."""
    return path.is_dir() or path.suffix.lower() in BAG_SUFFIXES or path.name == METADATA
