"""A bag through the node, on the bag's clock, with RViz if asked for."""

from pathlib import Path

from launch import Action, LaunchContext, LaunchDescription
from launch.actions import (
    DeclareLaunchArgument,
    IncludeLaunchDescription,
    OpaqueFunction,
    RegisterEventHandler,
)
from launch.event_handlers import OnProcessExit
from launch.events.process import ProcessExited
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch.substitutions import LaunchConfiguration as Value
from launch_ros.actions import Node

HERE = Path(__file__).parent


def player(context: LaunchContext) -> list[Node]:
    """Returns the process that plays the bag."""
    bag = Path(context.launch_configurations["bag"]).expanduser()  # the shell leaves bag:=~ alone
    arguments = ["play", str(bag), "--rate", Value("rate"), "--clock", "--wait"]
    return [Node(package="pcsimp_ros", executable="pcsimp", arguments=arguments, output="screen")]


def is_ours(action: Action) -> bool:
    """Returns whether this is the player or the node, neither of which is of use alone."""
    return isinstance(action, Node) and action.node_executable in ("pcsimp", "pcsimp_node")


def end_on_failure(event: ProcessExited, context: LaunchContext) -> None:
    """Raises an error if the process has failed. That ends the launch with the exit code 1."""
    if event.returncode != 0 and not context.is_shutdown:
        raise RuntimeError(f"{event.process_name} has failed, so the replay ends")


def generate_launch_description() -> LaunchDescription:
    """Returns what ros2 launch is to start."""
    return LaunchDescription(
        [
            DeclareLaunchArgument("bag", description="A rosbag2 folder, .mcap, .db3 or .bag"),
            DeclareLaunchArgument("rate", default_value="1.0", description="Speed of the replay"),
            DeclareLaunchArgument("lossless", default_value="true", description="Drop no frame"),
            RegisterEventHandler(OnProcessExit(target_action=is_ours, on_exit=end_on_failure)),
            IncludeLaunchDescription(
                PythonLaunchDescriptionSource(str(HERE / "pcsimp.launch.py")),
                launch_arguments=[("use_sim_time", "true")],
            ),
            OpaqueFunction(function=player),
        ]
    )
