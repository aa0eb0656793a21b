"""RViz with one of our layouts. It finds the robot's world, and follows the robot."""

from pathlib import Path
from tempfile import TemporaryDirectory

from launch import Action, LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction, RegisterEventHandler
from launch.conditions import IfCondition
from launch.event_handlers import OnShutdown
from launch_ros.actions import Node

LAYOUTS = Path(__file__).parents[1] / "config"
LAYOUT_OF = {"pcsimp": "pcsimp.rviz", "pcsimp_receiver": "receiver.rviz"}
ARGUMENTS = {
    "source": ("pcsimp", "The node to show: pcsimp or pcsimp_receiver"),
    "namespace": ("", "Namespace of that node"),
    "fixed_frame": ("", "RViz's fixed frame; if empty, the robot's world is found"),
    "use_sim_time": ("", "true takes the time from /clock"),
}


def viewer(context: LaunchContext) -> list[Action]:
    """Returns RViz, and the node that publishes the two frames by which RViz looks."""
    given = context.launch_configurations
    source, namespace = given["source"], given["namespace"]
    prefix = f"{namespace.rstrip('/')}/".lstrip("/")
    is_simulated = IfCondition(given["use_sim_time"] or "false").evaluate(context)

    # RViz has a flag for its fixed frame, but none for the frame that it follows.
    folder = TemporaryDirectory()
    layout = Path(folder.name, LAYOUT_OF[source])
    text = (LAYOUTS / layout.name).read_text()
    layout.write_text(text.replace("Frame: base_link", f"Frame: {prefix}pcsimp_focus"))
    return [
        RegisterEventHandler(OnShutdown(on_shutdown=lambda *_: folder.cleanup())),
        Node(
            package="pcsimp_ros",
            executable="pcsimp_viewpoint",
            namespace=namespace,
            remappings=[("points", f"{source}/points"), ("map", f"{source}/map/local")],
        ),
        Node(
            package="rviz2",
            executable="rviz2",
            namespace=namespace,
            arguments=["-d", str(layout), "-f", given["fixed_frame"] or f"{prefix}pcsimp_world"],
            parameters=[{"use_sim_time": is_simulated}],
        ),
    ]


def generate_launch_description() -> LaunchDescription:
    """Returns what ros2 launch is to start."""
    declared = [
        DeclareLaunchArgument(name, default_value=default, description=text)
        for name, (default, text) in ARGUMENTS.items()
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=viewer)])
