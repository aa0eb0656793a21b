"""Imports of optional packages, with a message that says how to get one that is missing."""

from importlib import import_module
from typing import Any

from pcsimp_ros.errors import PcsimpError

_PACKAGES = {
    "DracoPy": "DracoPy",
    "fpsample": "fpsample",
    "laspy": "'laspy[lazrs]'",
    "lazrs": "'laspy[lazrs]'",
    "lzf": "python-neo-lzf",
    "matplotlib": "matplotlib",
    "mcap": "mcap",
    "plyfile": "plyfile",
    "rosbags": "rosbags",
    "ruamel": "rosbags",
    "tqdm": "tqdm",
    "zstandard": "zstandard",
}


class MissingPackageError(PcsimpError):
    """An optional package is not installed."""

    def __init__(self, error: ModuleNotFoundError) -> None:
        name = (error.name or "").partition(".")[0]
        remedy = "source a ROS 2 installation, or install pcsimp_ros with its ros extra"
        if name in _PACKAGES:
            remedy = f"run: pip install {_PACKAGES[name]}"
        elif name != "rclpy" and not name.endswith(("_msgs", "_srvs")):
            remedy = "install pcsimp_ros again with its dependencies"
        super().__init__(f"this needs the package {name}; {remedy}")


def need(module: str) -> Any:
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise MissingPackageError(error) from error
