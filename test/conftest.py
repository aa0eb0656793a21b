import os
from pathlib import Path

import pytest

from pcsimp_ros.ros.launcher import keep_local
from support import missing

keep_local()
os.environ["ROS_PYTHON_CHECK_FIELDS"] = "1"


@pytest.fixture(scope="session")
def data():
    """The folder of real recordings, which benchmarks/DATA.md lists."""
    folder = Path(os.environ.get("PCSIMP_DATA", "/nonexistent"))
    if not (folder / "frames").is_dir():
        missing("PCSIMP_DATA does not name the folder of real data")
    return folder.resolve()


@pytest.fixture(scope="session")
def released():
    """The folder with a subfolder for each release, holding files as that release wrote them."""
    folder = Path(os.environ.get("PCSIMP_RELEASED", "/nonexistent"))
    if not folder.is_dir():
        missing("PCSIMP_RELEASED does not name the folder of files from earlier releases")
    return folder.resolve()


@pytest.fixture(scope="session")
def kitti(data):
    from pcsimp_ros.io import files

    return [files.read(data / f"frames/kitti_00/00000{n}.bin") for n in range(6)]


@pytest.fixture
def pcsimp(capsys, monkeypatch, tmp_path_factory):
    """Runs a command in this process. Returns its exit code, output and errors."""
    from pcsimp_ros.cli.main import run

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))

    def call(*arguments):
        code = run([str(argument) for argument in arguments])
        return code, *capsys.readouterr()

    return call


@pytest.fixture
def graph(tmp_path, monkeypatch):
    from support.graph import Graph

    monkeypatch.setenv("ROS_HOME", str(tmp_path / "home"))
    with Graph(tmp_path) as graph:
        yield graph
        if (tmp_path / "node.log").exists():
            print(graph.log)
