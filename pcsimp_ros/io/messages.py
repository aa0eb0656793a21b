"""Reads the LiDAR message types into a PointCloud, and gives a PointCloud2's values for one.

The readers take any object with the message's attributes, so live and recorded messages share them.
"""

from typing import Any

from pcsimp_ros.cloud.message_layout import MessageLayout
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.io.compressed import COMPRESSED, read_compressed
from pcsimp_ros.io.laser_scan import count_returns, read_scan
from pcsimp_ros.io.limits import check_count
from pcsimp_ros.io.livox import LIVOX_TYPES, read_livox
from pcsimp_ros.io.point_cloud2 import read_cloud

CLOUD = "sensor_msgs/msg/PointCloud2"
SCAN = "sensor_msgs/msg/LaserScan"
MULTI_ECHO_SCAN = "sensor_msgs/msg/MultiEchoLaserScan"
CLOUD_TYPES = (CLOUD, COMPRESSED, *LIVOX_TYPES)
LIDAR_TYPES = (*CLOUD_TYPES, SCAN, MULTI_ECHO_SCAN)
RAW_TYPES = LIVOX_TYPES
"""Messages of these types are given to `read_message` as their serialized bytes."""

Entry = tuple[str, str, int, dict[str, Any]]
"""A message to be recorded: its topic, its type, its time in nanoseconds and its values."""


def read_message(message: Any, limit: int) -> PointCloud:
    """Reads a cloud or a scan of at most `limit` points, or raises an error with the fault."""
    if isinstance(message, bytes):
        return read_livox(message, limit)
    if hasattr(message, "compressed_data"):
        return read_compressed(message, limit)
    is_scan = hasattr(message, "ranges")
    count = count_returns(message) if is_scan else int(message.width) * int(message.height)
    check_count(count, limit)
    return read_scan(message) if is_scan else read_cloud(message)


def message_values(cloud: PointCloud) -> dict[str, Any]:
    """Returns the fields of an unorganised PointCloud2. All the cloud's points must be valid."""
    layout = cloud.layout or MessageLayout.of(cloud.records.dtype)
    keys = ("name", "offset", "datatype", "count")
    return {
        "header": cloud.header.values(),
        "height": 1,
        "width": len(cloud),
        "fields": [dict(zip(keys, field, strict=True)) for field in layout.fields],
        "is_bigendian": layout.big_endian,
        "point_step": layout.point_step,
        "row_step": len(cloud) * layout.point_step,
        "data": cloud.record_bytes.reshape(-1),
        "is_dense": True,
    }
