"""Users write and read clouds with sensor_msgs_py, which only a ROS installation has."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from pcsimp_ros.io.messages import message_values, read_message
from pcsimp_ros.pipeline import reduce
from pcsimp_ros.settings import Settings
from support.clouds import room
from support.messages import DRIVERS, cloud, driver_cloud, plain

point_cloud2 = pytest.importorskip("sensor_msgs_py.point_cloud2")


def test_we_read_what_it_writes():
    from std_msgs.msg import Header

    xyz = room(100).astype("f4")
    assert np.array_equal(
        read_message(point_cloud2.create_cloud_xyz32(Header(), xyz), 100).xyz, xyz
    )


@pytest.mark.parametrize("driver", DRIVERS)
def test_it_reads_what_we_write(driver):
    from sensor_msgs.msg import PointCloud2

    from pcsimp_ros.ros.messages import fill

    frame = reduce(
        read_message(plain(driver_cloud(driver)), 2000), Settings(cluster_fields=True)
    ).cloud
    points = point_cloud2.read_points(fill(PointCloud2(), message_values(frame)))
    assert len(points) == 150
    for field in frame.layout.fields:
        assert points[field.name].tobytes() == frame.column(field.name).tobytes()


def test_the_example_subscriber(graph):
    example, log = (
        Path(__file__).parents[2] / "examples/subscriber.py",
        graph.folder / "example.log",
    )
    graph.start()
    send = graph.sender()
    command = [sys.executable, example, "--ros-args", "-r", f"__ns:={graph.namespace}"]
    with log.open("w") as file, subprocess.Popen(command, stderr=file) as process:
        try:
            graph.until(lambda: send(cloud([[3, 4, 0]])) or "points" in log.read_text())
        finally:
            process.terminate()
    assert "1 points in lidar, out to 5.00 m" in log.read_text()
