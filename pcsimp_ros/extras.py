"""Imports of optional packages, with a message that says how to get those that are missing."""

import os
import re
import shlex
import sys
from importlib import import_module
from importlib.metadata import version
from importlib.util import find_spec
from typing import Any

from pcsimp_ros.errors import PcsimpError

_ROSBAGS = "rosbags>=0.11,<0.12"
_REQUIREMENTS = {
    "rosbags": _ROSBAGS,
    "ruamel": _ROSBAGS,
    "lz4": _ROSBAGS,
    "mcap": "mcap>=1.3",
    "zstandard": "zstandard",
    "tqdm": "tqdm",
    "plyfile": "plyfile",
    "laspy": "laspy>=2.7",
    "lazrs": "lazrs>=0.8,<0.10",
    "DracoPy": "DracoPy>=2",
    "lzf": "python-neo-lzf",
    "matplotlib": "matplotlib",
    "fpsample": "fpsample",
    "plotly": "plotly>=6",
}
"""What pip calls the package of each optional module."""
_RARE_REQUIREMENTS = {"distributed": "dask[distributed]", "copclib": "copclib>=2.6"}
"""Few users need these, so they are not offered along with the others."""


class MissingPackageError(PcsimpError):
    """An optional package is not installed."""

    def __init__(self, error: ModuleNotFoundError) -> None:
        name = (error.name or "").partition(".")[0]
        remedy = "source a ROS 2 installation, or install pcsimp_ros with its ros extra"
        if name == "point_cloud_interfaces":
            remedy = "run rosdep install again, or make setup where there is no ROS"
        elif requirement := (_REQUIREMENTS | _RARE_REQUIREMENTS).get(name):
            remedy = (
                f"to add it and any other optional package that is missing, run: {_command(name)}"
            )
            name = re.split(r"[\[<>=]", requirement)[0]
        elif name != "rclpy" and not name.endswith(("_msgs", "_srvs")):
            remedy = "install pcsimp_ros again with its dependencies"
        super().__init__(f"this needs the package {name}; {remedy}")


def _command(needed: str) -> str:
    """Returns a pip command that keeps NumPy, which ROS and the system's SciPy are built for."""
    missing = [needed, *(module for module in _REQUIREMENTS if not find_spec(module))]
    known = _REQUIREMENTS | _RARE_REQUIREMENTS
    wanted = dict.fromkeys(package for module, package in known.items() if module in missing)
    requirements = [f"numpy=={version('numpy')}", *wanted]
    words = [sys.executable, "-m", "pip", "install", *requirements]
    if sys.prefix != sys.base_prefix or "CONDA_PREFIX" in os.environ:
        return shlex.join(words)
    # Ubuntu 24.04 wants this consent even for --user. As a flag, older pips would refuse it.
    return "PIP_BREAK_SYSTEM_PACKAGES=1 " + shlex.join([*words[:4], "--user", *words[4:]])


def need(module: str) -> Any:
    """Imports an optional module, or raises an error that says how to install it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise MissingPackageError(error) from error
