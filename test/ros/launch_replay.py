"""A launch_testing replay test. test_launch.py runs it."""

import site
import tempfile
import unittest
from pathlib import Path

from ament_index_python.packages import get_package_share_directory
from launch import LaunchDescription
from launch.actions import IncludeLaunchDescription, SetEnvironmentVariable
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch_testing import post_shutdown_test
from launch_testing.actions import ReadyToTest
from launch_testing.asserts import assertExitCodes

from support import bags
from support.graph import Graph, stamps
from support.messages import STAMP

KEEP_FOR_LATE_SUBSCRIBERS = """
/robot/pcsimp:
  ros__parameters:
    qos_overrides:
      /robot/pcsimp/points:
        publisher: {durability: transient_local}
"""


def generate_test_description():
    folder = tempfile.TemporaryDirectory()
    bags.record(Path(folder.name, "bag"), bags.frames(20, "/lidar"))
    source = Path(get_package_share_directory("pcsimp_ros"), "launch", "replay.launch.py")
    Path(folder.name, "parameters.yaml").write_text(KEEP_FOR_LATE_SUBSCRIBERS)
    arguments = {
        "bag": "~/bag",
        "points_topic": "/lidar",
        "namespace": "robot",
        "rate": "2",
        "params_file": "~/parameters.yaml",
    }
    replay = IncludeLaunchDescription(
        PythonLaunchDescriptionSource(str(source)), launch_arguments=arguments.items()
    )
    home = SetEnvironmentVariable("HOME", folder.name)
    # The packages that pip has put under the real home must still be found.
    packages = SetEnvironmentVariable("PYTHONUSERBASE", site.getuserbase())
    return LaunchDescription([home, packages, replay, ReadyToTest()]), {"folder": folder}


class Replay(unittest.TestCase):
    def test_every_frame_is_answered_in_order(self, folder, proc_info):
        proc_info.assertWaitForShutdown("pcsimp-2", timeout=60)
        with Graph(Path(folder.name)) as graph:
            inbox = graph.listen("/robot/pcsimp/points", latched=True)
            graph.until(lambda: len(inbox) == 20)
        assert stamps(inbox) == [STAMP + n * 10**8 for n in range(20)]
        assert {message.width for message in inbox} == {200}


@post_shutdown_test()
class Shutdown(unittest.TestCase):
    def test_the_processes_exit_cleanly(self, proc_info):
        assertExitCodes(proc_info)
