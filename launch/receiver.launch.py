"""The receiver, and RViz if asked for, on the operator's machine."""

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument
from launch.conditions import IfCondition
from launch.substitutions import LaunchConfiguration, PathJoinSubstitution
from launch_ros.actions import Node
from launch_ros.substitutions import FindPackageShare

ARGUMENTS = {
    "namespace": ("", "Namespace of the robot's node"),
    "rviz": ("false", "true starts RViz with the layout for the receiver"),
    "fixed_frame": ("map", "RViz's fixed frame, which should be the map's"),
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
    layout = PathJoinSubstitution([FindPackageShare("pcsimp_ros"), "config", "receiver.rviz"])
    rviz = Node(
        package="rviz2",
        executable="rviz2",
        namespace=namespace,
        arguments=["-d", layout, "-f", LaunchConfiguration("fixed_frame")],
        condition=IfCondition(LaunchConfiguration("rviz")),
    )
    return LaunchDescription([*declared, receiver, rviz])
