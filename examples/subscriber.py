"""Reads the node's output with sensor_msgs_py. Run it beside the node: python3 subscriber.py"""

from contextlib import suppress

import numpy as np
import rclpy
from rclpy.executors import ExternalShutdownException
from sensor_msgs.msg import PointCloud2
from sensor_msgs_py import point_cloud2


def describe(cloud: PointCloud2) -> str:
    """Returns a line about the cloud's size and reach."""
    # read_points, since Humble's read_points_numpy refuses a cloud with mixed field types.
    points = point_cloud2.read_points(cloud, field_names=["x", "y", "z"])
    ranges = np.sqrt(points["x"] ** 2 + points["y"] ** 2 + points["z"] ** 2)
    return f"{len(ranges)} points in {cloud.header.frame_id}, out to {ranges.max(initial=0):.2f} m"


def main() -> None:
    """Logs a line for each reduced cloud, until Ctrl-C."""
    rclpy.init()
    node = rclpy.create_node("pcsimp_example")
    node.create_subscription(
        PointCloud2, "pcsimp/points", lambda cloud: node.get_logger().info(describe(cloud)), 10
    )
    with suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(node)


if __name__ == "__main__":
    main()
