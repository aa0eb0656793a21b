"""The launch files. They need a ROS installation, and this package built by colcon."""

import os
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from support import require

pytest.importorskip("launch_testing")
pytest.importorskip("launch_ros")
packages = pytest.importorskip("ament_index_python.packages")


def test_a_missing_parameter_file_stops_the_launch(tmp_path):
    from launch import LaunchContext

    given = runpy.run_path(str(Path(__file__).parents[2] / "launch" / "pcsimp.launch.py"))
    context = LaunchContext()
    context.launch_configurations["params_file"] = str(tmp_path / "mistyped.yaml")
    *arguments, node = given["generate_launch_description"]().entities
    for argument in arguments:
        argument.visit(context)
    with pytest.raises(FileNotFoundError, match=r"params_file: .*mistyped\.yaml"):
        node.visit(context)


def test_replay_under_launch_testing():
    require("rosbags", "mcap")
    prefix = packages.get_packages_with_prefixes().get("pcsimp_ros", "")
    if not Path(prefix, "lib/pcsimp_ros/pcsimp_node").exists():
        pytest.skip("pcsimp_ros is not built by colcon and sourced")
    here = Path(__file__).parent
    path = os.pathsep.join([str(here.parent), os.environ.get("PYTHONPATH", "")])
    command = [sys.executable, "-m", "launch_testing.launch_test", here / "launch_replay.py"]
    done = subprocess.run(command, env={**os.environ, "PYTHONPATH": path}, timeout=120, check=False)
    assert done.returncode == 0
