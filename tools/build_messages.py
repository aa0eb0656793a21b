"""Generates the message packages that the ROS wheels lack, into the running environment.

The node needs tf2_msgs and point_cloud_interfaces. Only the tests need the Livox driver's messages.
"""

import os
import re
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import numpy as np


def main() -> None:
    """Builds and installs the packages in the folder `messages`."""
    prefix = Path(sys.prefix)
    if sys.prefix == sys.base_prefix:
        sys.exit("run this with the Python of the virtual environment that has the ROS wheels")
    # The wheels' CMake files name the include folders of the machine that built them.
    for export in prefix.glob("share/*/cmake/*.cmake"):
        text = export.read_text()
        mended = re.sub(
            r'/opt/(python|_internal)/cp[^";]*',
            lambda old: np.get_include() if "numpy" in old[0] else sysconfig.get_path("include"),
            text,
        )
        if mended != text:
            export.write_text(mended)

    path = f"{prefix / 'bin'}{os.pathsep}{os.environ['PATH']}"
    environment = {**os.environ, "AMENT_PREFIX_PATH": str(prefix), "PATH": path}
    definitions = {
        "CMAKE_PREFIX_PATH": prefix,
        "CMAKE_INSTALL_PREFIX": prefix,
        "Python3_EXECUTABLE": sys.executable,
        "BUILD_TESTING": "OFF",
    }
    flags = [f"-D{name}={value}" for name, value in definitions.items()]
    for source in sorted(Path(__file__).with_name("messages").iterdir()):
        with tempfile.TemporaryDirectory() as build:
            configure = ["-S", str(source), "-B", build, *flags]
            for step in configure, ["--build", build, "--parallel", "4", "--target", "install"]:
                done = subprocess.run(
                    ["cmake", *step], env=environment, capture_output=True, text=True, check=False
                )
                if done.returncode:
                    sys.exit(f"{source.name} did not build:\n{done.stdout}{done.stderr}")


if __name__ == "__main__":
    main()
