"""The node with the preset for a SICK LMS100, whose driver publishes `scan`."""

from pathlib import Path

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription
from launch.launch_description_sources import PythonLaunchDescriptionSource

HERE = Path(__file__).parent


def generate_launch_description() -> LaunchDescription:
    """Returns what ros2 launch is to start."""
    preset = str(HERE.parent / "config" / "lms100.yaml")
    return LaunchDescription(
        [
            DeclareLaunchArgument("params_file", default_value=preset, description="The preset"),
            IncludeLaunchDescription(PythonLaunchDescriptionSource(str(HERE / "pcsimp.launch.py"))),
        ]
    )
