"""A launch_testing replay test. test_launch.py runs it."""

import tempfile
import unittest
from pathlib import Path

from ament_index_python.packages import get_package_share_directory
from launch import LaunchDescription
from launch.actions import IncludeLaunchDescription
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch_testing import post_shutdown_test
from launch_testing.actions import ReadyToTest
from launch_testing.asserts import assertExitCodes
from sensor_msgs.msg import PointCloud2

from support import bags
from support.graph import Graph, stamps
from support.messages import STAMP


def generate_test_description():
    folder = tempfile.TemporaryDirectory()
    bag = bags.record(Path(folder.name, "bag"), bags.frames(20, "/lidar"))
    source = Path(get_package_share_directory("pcsimp_ros"), "launch", "replay.launch.py")
    arguments = {"bag": str(bag), "points_topic": "/lidar", "namespace": "robot", "rate": "2"}
    replay = IncludeLaunchDescription(
        PythonLaunchDescriptionSource(str(source)), launch_arguments=arguments.items()
    )
    graph, inbox = Graph(Path(folder.name)), []
    graph.enter_context(folder)
    # Subscribed before anything starts, so that the first answer is not missed.
    graph.probe.create_subscription(PointCloud2, "/robot/pcsimp/points", inbox.append, 100)
    return LaunchDescription([replay, ReadyToTest()]), {"graph": graph, "inbox": inbox}


class Replay(unittest.TestCase):
    def test_every_frame_is_answered_in_order(self, graph, inbox, proc_info):
        with graph:
            graph.until(lambda: len(inbox) == 20)
            proc_info.assertWaitForShutdown(process="pcsimp-", timeout=40)
        assert stamps(inbox) == [STAMP + n * 10**8 for n in range(20)]
        assert {message.width for message in inbox} == {200}


@post_shutdown_test()
class Shutdown(unittest.TestCase):
    def test_the_processes_exit_cleanly(self, proc_info):
        assertExitCodes(proc_info)
