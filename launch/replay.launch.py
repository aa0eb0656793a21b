"""A bag through the node, on the bag's clock, with RViz if asked for."""

from contextlib import suppress
from pathlib import Path

from launch import Action, LaunchContext, LaunchDescription
from launch.actions import (
    DeclareLaunchArgument,
    IncludeLaunchDescription,
    OpaqueFunction,
    RegisterEventHandler,
    SetLaunchConfiguration,
)
from launch.event_handlers import OnProcessExit
from launch.events.process import ProcessExited
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch.substitutions import LaunchConfiguration as Value
from launch_ros.actions import Node

from pcsimp_ros.errors import PcsimpError
from pcsimp_ros.io.messages import CLOUD_TYPES

HERE = Path(__file__).parent


def bag_path(context: LaunchContext) -> Path:
    """Expands ~, which the shell leaves alone after `:=`."""
    return Path(context.launch_configurations["bag"]).expanduser()


def input_topic(context: LaunchContext) -> list[Action]:
    """Names the bag's main LiDAR topic as the input, unless the node would hear one anyway."""
    given = context.launch_configurations
    if any(given.get(name) for name in ("points_topic", "scan_topic", "params_file")):
        return []
    with suppress(PcsimpError, ImportError):  # The player reports a bag that cannot be read.
        from pcsimp_ros.io.bags.reader import Bag

        with Bag(bag_path(context)) as bag:
            usual = [Path("/", given.get("namespace", ""), name) for name in ("points", "scan")]
            if not any(Path("/", topic.plain_name) in usual for topic in bag.lidar_topics()):
                topic = bag.main_topic(None)
                argument = "points_topic" if topic.type in CLOUD_TYPES else "scan_topic"
                return [SetLaunchConfiguration(argument, topic.name)]
    return []


def player(context: LaunchContext) -> list[Node]:
    """Returns the process that plays the bag."""
    arguments = ["play", str(bag_path(context)), "--rate", Value("rate"), "--clock", "--wait"]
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
            OpaqueFunction(function=input_topic),
            IncludeLaunchDescription(
                PythonLaunchDescriptionSource(str(HERE / "pcsimp.launch.py")),
                launch_arguments=[("use_sim_time", "true")],
            ),
            OpaqueFunction(function=player),
        ]
    )
