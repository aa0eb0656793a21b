"""Tells which middleware this process uses, since their faults differ."""

from rclpy.utilities import get_rmw_implementation_identifier


def is_fast_dds() -> bool:
    """Returns whether the process uses Fast DDS."""
    return "fastrtps" in get_rmw_implementation_identifier()


def is_zenoh() -> bool:
    """Returns whether the process uses Zenoh."""
    return "zenoh" in get_rmw_implementation_identifier()
