"""Publishes a saved map or site, with no sensor."""

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

ARGUMENTS = {
    "map_file": (None, "The saved map or site"),
    "namespace": ("", "Namespace of the node"),
    "use_sim_time": ("false", "true takes the time from /clock"),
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
    return LaunchDescription([*declared, node])
