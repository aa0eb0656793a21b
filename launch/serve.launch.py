"""Publishes a saved map or site, with no sensor."""

from pathlib import Path

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription
from launch.conditions import IfCondition
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

ARGUMENTS = {
    "map_file": (None, "The saved map or site"),
    "namespace": ("", "Namespace of the node"),
    "use_sim_time": ("false", "true takes the time from /clock"),
    "rviz": ("false", "true starts RViz"),
}


def generate_launch_description() -> LaunchDescription:
    """Returns what ros2 launch is to start."""
    declared = [
        DeclareLaunchArgument(name, default_value=default, description=text)
        for name, (default, text) in ARGUMENTS.items()
    ]
    parameters = {
        "mode": "serve",
        "map_file": ParameterValue(LaunchConfiguration("map_file"), value_type=str),
        "use_sim_time": ParameterValue(LaunchConfiguration("use_sim_time"), value_type=bool),
    }
    node = Node(
        package="pcsimp_ros",
        executable="pcsimp_node",
        name="pcsimp",
        namespace=LaunchConfiguration("namespace"),
        parameters=[parameters],
        output="screen",
    )
    rviz = IncludeLaunchDescription(
        PythonLaunchDescriptionSource(str(Path(__file__).with_name("rviz.launch.py"))),
        condition=IfCondition(LaunchConfiguration("rviz")),
    )
    return LaunchDescription([*declared, node, rviz])
