"""The launch files. They need a ROS installation, and this package built by colcon."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from support import require

pytest.importorskip("launch_testing")
pytest.importorskip("launch_ros")
packages = pytest.importorskip("ament_index_python.packages")

LAUNCH = """
import signal, sys
from launch import LaunchDescription, LaunchService
from launch.actions import IncludeLaunchDescription
from launch.launch_description_sources import PythonLaunchDescriptionSource
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts without it.
source = PythonLaunchDescriptionSource(sys.argv[1])
arguments = [argument.split(":=") for argument in sys.argv[2:]]
service = LaunchService()
service.include_launch_description(
    LaunchDescription([IncludeLaunchDescription(source, launch_arguments=arguments)])
)
sys.exit(service.run())
"""


@pytest.fixture(autouse=True)
def prefix():
    found = packages.get_packages_with_prefixes().get("pcsimp_ros", "")
    if not Path(found, "lib/pcsimp_ros/pcsimp_node").exists():
        pytest.skip("pcsimp_ros is not built by colcon and sourced")
    return Path(found)


def launch(prefix, *arguments, file="pcsimp.launch.py"):
    """For a launch that ends by itself."""
    source = prefix / "share/pcsimp_ros/launch" / file
    command = [sys.executable, "-c", LAUNCH, source, *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)


def test_a_missing_parameter_file_stops_the_launch(prefix, tmp_path):
    done = launch(prefix, f"params_file:={tmp_path}/mistyped.yaml", "mode:=bad")
    assert done.returncode == 1
    assert f"there is no file {tmp_path}/mistyped.yaml" in done.stdout


@pytest.mark.parametrize(
    ("namespace", "sections"),
    [
        ("", ["/**", "pcsimp"]),
        ("", ["/**", "/pcsimp"]),
        ("", ["/pcsimp", "/**"]),
        ("robot", ["/**", "/**/pcsimp"]),
        ("robot", ["/robot/pcsimp", "/**"]),
    ],
)
def test_an_argument_beats_the_parameter_file(prefix, tmp_path, namespace, sections):
    path = tmp_path / "parameters.yaml"
    path.write_text("".join(f"{name}:\n  ros__parameters: {{mode: filed}}\n" for name in sections))
    done = launch(prefix, f"params_file:={path}", f"namespace:={namespace}", "mode:=typed")
    assert "mode must be frame or map or both or serve, not 'typed'" in done.stdout


def test_replay_under_launch_testing():
    require("rosbags", "mcap")
    here = Path(__file__).parent
    path = os.pathsep.join([str(here.parent), os.environ.get("PYTHONPATH", "")])
    command = [sys.executable, "-m", "launch_testing.launch_test", here / "launch_replay.py"]
    done = subprocess.run(command, env={**os.environ, "PYTHONPATH": path}, timeout=120, check=False)
    assert done.returncode == 0


@pytest.mark.parametrize("culprit", ["pcsimp-2", "pcsimp_node-1"])
def test_a_replay_ends_when_its_player_or_its_node_fails(prefix, tmp_path, culprit):
    require("rosbags", "mcap")
    from support import bags

    bag = bags.record(tmp_path / "bag", bags.frames(2))
    arguments = ["bag:=missing"] if culprit == "pcsimp-2" else [f"bag:={bag}", "mode:=bad"]
    done = launch(prefix, *arguments, file="replay.launch.py")
    assert done.returncode == 1
    assert f"{culprit} has failed" in done.stdout


def first_words(prefix, file, *arguments):
    """Returns the line in which a node says that it has started, and ends the launch."""
    source = prefix / "share/pcsimp_ros/launch" / file
    command = [sys.executable, "-u", "-c", LAUNCH, source, *arguments]
    options = {"stdout": subprocess.PIPE, "text": True, "start_new_session": True}
    with subprocess.Popen(command, **options) as process:
        words = next(line for line in process.stdout if "listening" in line or "died" in line)
        os.killpg(process.pid, signal.SIGINT)  # Ctrl-C reaches the nodes as well.
        process.communicate()
    return words


def test_a_replay_takes_the_bags_topic_unasked(prefix, tmp_path):
    require("rosbags", "mcap")
    from support import bags

    bag = bags.record(tmp_path / "bag", bags.frames(2, "/front/lidar"))
    assert "listening on /front/lidar," in first_words(prefix, "replay.launch.py", f"bag:={bag}")


def test_the_receivers_launch_file_starts_it_in_a_namespace(prefix):
    words = first_words(prefix, "receiver.launch.py", "namespace:=robot")
    assert "listening on /robot/pcsimp/map/compressed" in words
