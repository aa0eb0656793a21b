"""The receiver, and RViz if asked for, on the operator's machine."""

from pathlib import Path

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription
from launch.conditions import IfCondition
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node

ARGUMENTS = {
    "namespace": ("", "Namespace of the robot's node"),
    "rviz": ("false", "true starts RViz with the layout for the receiver"),
}


def generate_launch_description() -> LaunchDescription:
    """Returns what ros2 launch is to start."""
    declared = [
        DeclareLaunchArgument(name, default_value=default, description=text)
        for name, (default, text) in ARGUMENTS.items()
    ]
    namespace = LaunchConfiguration("namespace")
    receiver = Node(
        package="pcsimp_ros", executable="pcsimp_receiver", namespace=namespace, output="screen"
    )
    rviz = IncludeLaunchDescription(
        PythonLaunchDescriptionSource(str(Path(__file__).with_name("rviz.launch.py"))),
        launch_arguments=[("source", "pcsimp_receiver")],
        condition=IfCondition(LaunchConfiguration("rviz")),
    )
    return LaunchDescription([*declared, receiver, rviz])
