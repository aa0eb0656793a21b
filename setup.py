"""Builds pcsimp_ros for pip and for colcon, which cannot read a [project] table."""

import contextlib
import os
import platform
from concurrent.futures import ThreadPoolExecutor
from glob import glob

from setuptools import Extension, find_packages, setup
from setuptools.command.build_ext import build_ext

NAME = "pcsimp_ros"
# No fused multiply-add: every build must round alike, so that replays match across machines.
FLAGS = ["-std=c++17", "-O3", "-g0", "-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math"]
FLAGS += ["-fvisibility=hidden", "-fopenmp-simd", "-pthread", "-Wall", "-Wextra"]
EXTRA_FLAGS = os.environ.get("PCSIMP_CXXFLAGS", "").split()

with contextlib.suppress(ImportError):  # rosdep's pybind11-dev has the headers in /usr/include
    import pybind11

    FLAGS += ["-isystem", pybind11.get_include()]


def kernels(name: str, *flags: str) -> Extension:
    """Returns one build of the C++ loops, with these further compiler flags."""
    return Extension(
        name,
        sorted(glob(f"{NAME}/kernels/**/*.cpp", recursive=True)),
        include_dirs=[f"{NAME}/kernels"],
        depends=glob(f"{NAME}/kernels/*/*.hpp"),
        define_macros=[("PCSIMP_NAME", name)],
        extra_compile_args=[*FLAGS, *flags, *EXTRA_FLAGS],
        extra_link_args=["-pthread", *EXTRA_FLAGS],
        language="c++",
    )


class BuildKernels(build_ext):
    """Compiles the same sources into a folder for each build, side by side."""

    def build_extensions(self) -> None:
        """Builds the extensions at the same time."""
        compile_sources = self.compiler.compile

        def compile_apart(sources, output_dir, macros, **options):  # type: ignore[no-untyped-def]
            folder = os.path.join(output_dir, dict(macros)["PCSIMP_NAME"])
            return compile_sources(sources, output_dir=folder, macros=macros, **options)

        self.compiler.compile = compile_apart
        with ThreadPoolExecutor() as pool:
            list(pool.map(self.build_extension, self.extensions))


builds = [kernels("_pcsimp_kernels")]
if platform.machine() == "x86_64":
    builds.append(
        kernels("_pcsimp_kernels_avx2", "-mavx2", "-mpopcnt", "-mbmi", "-mbmi2", "-mlzcnt")
    )

ROS_PACKAGES = ["sensor-msgs", "visualization-msgs", "std-srvs", "diagnostic-msgs", "nav-msgs"]
# The extra laspy[lazrs] asks for a lazrs that has no wheel for Python 3.15.
LAS = ["laspy>=2.7", "lazrs>=0.8,<0.10"]
EXTRAS = {
    "bags": ["rosbags>=0.11,<0.12", "mcap>=1.3", "zstandard", "lz4", "ruamel.yaml", "tqdm"],
    "files": ["plyfile", *LAS, "DracoPy>=2", "python-neo-lzf"],
    "report": ["matplotlib", "fpsample", "plotly>=6"],
}
EXTRAS["tools"] = [requirement for extra in EXTRAS.values() for requirement in extra]
EXTRAS["cluster"] = ["dask[distributed]>=2024.1"]
EXTRAS["copc"] = ["copclib>=2.6", *LAS]
EXTRAS["ros"] = ["ros-rclpy[fastrtps]==9.1.2", *(f"ros-{name}==5.5.1" for name in ROS_PACKAGES)]

setup(
    name=NAME,
    version="0.3.0",
    description="Reduce LiDAR streams to an exact number of real points, keeping their geometry",
    license="Apache-2.0",
    maintainer="pcsimp_ros maintainers",
    python_requires=">=3.10",
    packages=find_packages(include=[NAME, f"{NAME}.*"]),
    package_data={NAME: ["py.typed", "kernels/*.pyi", "codec/priors.txt", "codec/*.npz"]},
    ext_modules=builds,
    cmdclass={"build_ext": BuildKernels},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        (f"share/{NAME}/launch", glob("launch/*.py")),
        (f"share/{NAME}/config", glob("config/*")),
    ],
    install_requires=[
        "numpy>=1.21",
        "scipy>=1.8",
        "pandas>=1.3",
        "scikit-learn>=0.23",
        "threadpoolctl>=3",
    ],
    extras_require={**EXTRAS, "test": ["pytest"]},
    entry_points={
        "console_scripts": [
            f"pcsimp = {NAME}.cli.main:main",
            f"pcsimp_node = {NAME}.ros.main:main",
            f"pcsimp_receiver = {NAME}.ros.main:receive",
            f"pcsimp_viewpoint = {NAME}.ros.main:viewpoint",
        ]
    },
    zip_safe=False,
)
