"""The node, and RViz if asked for."""

from pathlib import Path

from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription, OpaqueFunction
from launch.conditions import IfCondition
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import Parameter

ARGUMENTS = {
    "points_topic": ("", "PointCloud2 input; naming only this one turns the scan input off"),
    "scan_topic": ("", "LaserScan input; naming only this one turns the cloud input off"),
    "namespace": ("", "Namespace of the node"),
    "mode": ("", "frame, map, both or serve; if empty, as the parameter file says, or frame"),
    "params_file": ("", "A parameter file, such as one from config/"),
    "lossless": ("", "true answers every frame in order; if empty, as the parameter file says"),
    "use_sim_time": ("", "true takes the time from /clock; if empty, as the parameter file says"),
    "rviz": ("false", "true starts RViz"),
}


def parameter_file(typed: str) -> str:
    """Expands ~, which the shell leaves alone after `:=`, and refuses a missing file."""
    path = Path(typed).expanduser()
    if not path.is_file():
        raise FileNotFoundError(f"params_file: there is no file {path.absolute()}")
    return str(path)


def node(context: LaunchContext) -> list[Node]:
    """Returns the node, with the launch arguments laid over its parameter file."""
    given = context.launch_configurations
    switches = [name for name in ("use_sim_time", "lossless") if given[name]]
    overrides = {name: IfCondition(given[name]).evaluate(context) for name in switches}
    overrides |= {"mode": given["mode"]} if given["mode"] else {}
    files = [parameter_file(given["params_file"])] if given["params_file"] else []
    # rcl merges sections of one name where they first stood, and the last section wins. To beat
    # any file, the overrides go both under the node's full name (the dict) and under /**.
    wildcards = [Parameter(name, value) for name, value in overrides.items()]
    inputs = {"points": given["points_topic"], "scan": given["scan_topic"]}
    return [
        Node(
            package="pcsimp_ros",
            executable="pcsimp_node",
            name="pcsimp",
            namespace=given["namespace"],
            parameters=[*files, overrides, *wildcards] if overrides else files,
            remappings=[(name, topic) for name, topic in inputs.items() if topic],
            output="screen",
            sigterm_timeout="30",  # time to save a large map
        )
    ]


def generate_launch_description() -> LaunchDescription:
    """Returns what ros2 launch is to start."""
    declared = [
        DeclareLaunchArgument(name, default_value=default, description=text)
        for name, (default, text) in ARGUMENTS.items()
    ]
    rviz = IncludeLaunchDescription(
        PythonLaunchDescriptionSource(str(Path(__file__).with_name("rviz.launch.py"))),
        condition=IfCondition(LaunchConfiguration("rviz")),
    )
    return LaunchDescription([*declared, OpaqueFunction(function=node), rviz])
