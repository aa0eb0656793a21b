"""A bag through the node, on the bag's clock, with RViz if asked for."""

from pathlib import Path

from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription, OpaqueFunction
from launch.conditions import IfCondition
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch.substitutions import LaunchConfiguration as Value
from launch_ros.actions import Node

HERE = Path(__file__).parent


def player(context: LaunchContext) -> list[Node]:
    """Returns the process that plays the bag."""
    bag = Path(context.launch_configurations["bag"]).expanduser()  # the shell leaves bag:=~ alone
    arguments = ["play", str(bag), "--rate", Value("rate"), "--clock", "--wait"]
    return [Node(package="pcsimp_ros", executable="pcsimp", arguments=arguments, output="screen")]


def generate_launch_description() -> LaunchDescription:
    """Returns what ros2 launch is to start."""
    layout = str(HERE.parent / "config" / "pcsimp.rviz")
    return LaunchDescription(
        [
            DeclareLaunchArgument("bag", description="A rosbag2 folder, .mcap, .db3 or .bag"),
            DeclareLaunchArgument("rate", default_value="1.0", description="Speed of the replay"),
            DeclareLaunchArgument("lossless", default_value="true", description="Drop no frame"),
            DeclareLaunchArgument("rviz", default_value="false", description="Start RViz"),
            DeclareLaunchArgument("fixed_frame", default_value="map", description="RViz's frame"),
            IncludeLaunchDescription(
                PythonLaunchDescriptionSource(str(HERE / "pcsimp.launch.py")),
                launch_arguments=[("use_sim_time", "true")],
            ),
            OpaqueFunction(function=player),
            Node(
                package="rviz2",
                executable="rviz2",
                namespace=Value("namespace"),
                arguments=["-d", layout, "-f", Value("fixed_frame")],
                parameters=[{"use_sim_time": True}],
                condition=IfCondition(Value("rviz")),
            ),
        ]
    )
