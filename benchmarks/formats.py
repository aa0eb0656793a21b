"""Time and memory of reading each type of cloud message, and of converting bags.

Every time is also given as a multiple of what rosbags alone takes for the same bag, in the same
run. rosbags then only reads and deserializes the messages, and unpacks no points.
"""

import gzip
import io
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from functools import cache, partial
from pathlib import Path
from typing import Any

import DracoPy
import numpy as np
import zstandard
from rosbags.rosbag1 import Reader as Ros1Reader
from rosbags.rosbag1 import Writer as Ros1Writer
from rosbags.rosbag2 import Reader
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

import pcsimp_ros
from benchmarks import common
from pcsimp_ros.cli.main import run
from pcsimp_ros.cloud.header import Header
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.io import livox
from pcsimp_ros.io.bags.topics import Message, Topic, encode, standard_types
from pcsimp_ros.io.bags.writer import write_bag
from pcsimp_ros.io.compressed import COMPRESSED, compressed_values
from pcsimp_ros.io.messages import CLOUD, message_values, read_message
from pcsimp_ros.settings import MOST_POINTS

SIZES = {"small": (2_000, 100), "large": (120_000, 10)}
"""Points a frame, and frames."""
MEMORY_POINTS, MEMORY_FRAMES = 20_000, (100, 1000)
ROUNDS = 3
PERIOD = 10**8
LIVOX = livox.LIVOX_TYPES[0]
MEASURE_MEMORY = """
import sys
import pcsimp_ros
from benchmarks.common import memory
from pcsimp_ros.cli.main import run
if sys.argv[1] == "frames":
    with pcsimp_ros.open_bag(sys.argv[2]) as bag:
        assert sum(map(len, bag.frames()))
else:
    assert run(sys.argv[1:]) == 0
print(memory("VmHWM"))
"""


def serialized(points: int) -> dict[str, tuple[str, str, bytes]]:
    """One real frame as each kind of message, with its topic and type. All have Livox's fields."""
    xyz, header = common.cloud(common.KITTI[0])[:points], Header(PERIOD, "lidar")
    times = np.linspace(0, PERIOD, points).astype(np.uint32)
    objects = [
        {"offset_time": time, "x": x, "y": y, "z": z}
        for time, (x, y, z) in zip(times.tolist(), xyz.tolist(), strict=True)
    ]
    custom = encode(LIVOX, {"header": header.values(), "point_num": points, "points": objects})
    cloud = read_message(custom, MOST_POINTS)
    plain = message_values(cloud)
    kinds = {"PointCloud2": ("/points", CLOUD, encode(CLOUD, plain))}
    kinds["Livox"] = "/points", LIVOX, custom

    raw = plain.pop("data").tobytes()
    only_xyz = message_values(PointCloud.from_xyz(xyz, header=header))
    del only_xyz["data"]
    for form, values, data in [
        ("zstd", plain, zstandard.compress(raw)),
        ("zlib", plain, gzip.compress(raw, 6)),
        ("draco", only_xyz, DracoPy.encode(np.ascontiguousarray(xyz))),
    ]:
        values = values | {"compressed_data": np.frombuffer(data, np.uint8), "format": form}
        kinds[form] = f"/points/{form}", COMPRESSED, encode(COMPRESSED, values)
    ours = compressed_values(header, pcsimp_ros.compress(xyz, cloud.others()), points)
    kinds["pcsimp"] = "/points/compressed", COMPRESSED, encode(COMPRESSED, ours)
    return kinds


def record(path: Path, kind: tuple[str, str, bytes], frames: int) -> Path:
    """In sqlite3, which is not compressed, so that reading the bag hides the least."""
    topic = Topic.standard(*kind[:2])
    write_bag(
        path, [topic], (Message(topic, n * PERIOD, kind[2]) for n in range(frames)), "sqlite3"
    )
    return path


@cache
def ros1_types() -> Any:
    types = get_typestore(Stores.ROS1_NOETIC)
    for part, definition in livox.DEFINITIONS.items():
        types.register(get_types_from_msg(definition, f"{livox.PACKAGES[0]}/msg/{part}"))
    return types


def record_ros1(path: Path, kind: tuple[str, str, bytes], frames: int) -> Path:
    name, msgtype, data = kind
    converted = standard_types().cdr_to_ros1(data, msgtype)
    with Ros1Writer(path) as writer:
        connection = writer.add_connection(name, msgtype, typestore=ros1_types())
        for n in range(frames):
            writer.write(connection, n * PERIOD, converted)
    return path


def with_rosbags(path: Path, start: int | None = None) -> None:
    """The types are parsed beforehand, as ours are."""
    is_ros1 = path.suffix == ".bag"
    deserialize = ros1_types().deserialize_ros1 if is_ros1 else standard_types().deserialize_cdr
    with (Ros1Reader if is_ros1 else Reader)(path) as reader:
        for connection, _, data in reader.messages(start=start):
            deserialize(data, connection.msgtype)


def with_open_bag(path: Path, start: float = 0) -> None:
    with pcsimp_ros.open_bag(path, start=start) as bag:
        assert sum(map(len, bag.frames()))


def convert(path: Path, *flags: str) -> None:
    output = path.with_name("converted")
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        assert run(["convert", str(path), "-o", str(output), *flags]) == 0
    shutil.rmtree(output)


def time_reading(folder: Path, title: str, points: int, frames: int) -> None:
    kinds = serialized(points)
    paths = {name: record(folder / name, kind, frames) for name, kind in kinds.items()}
    for name in "PointCloud2", "Livox":
        paths[f"{name}, ROS 1"] = record_ros1(folder / f"{name}.bag", kinds[name], frames)
    last_tenth = frames * 9 // 10 * PERIOD
    rows, reading = [], {}
    for name, path in paths.items():
        calls: dict[str, Callable[[], Any]] = {
            "rosbags": partial(with_rosbags, path),
            "frames": partial(with_open_bag, path),
            "convert": partial(convert, path, "--storage", "sqlite3"),
            "files": partial(convert, path, "--format", "pcd"),
            "rosbags' cut": partial(with_rosbags, path, last_tenth),
            "cut": partial(with_open_bag, path, last_tenth / 1e9),
        }
        seconds = common.timings(calls, ROUNDS)
        reading[name] = seconds["frames"]
        plain = reading["PointCloud2, ROS 1" if "ROS 1" in name else "PointCloud2"]
        ratios = [seconds[call] / seconds["rosbags"] for call in ("frames", "convert", "files")]
        ratios += [seconds["cut"] / seconds["rosbags' cut"]]
        rows.append([name, reading[name] / frames * 1000, reading[name] / plain, *ratios])
    headings = ["", "open_bag, ms a frame", "/ PointCloud2", "/ rosbags", "convert / rosbags"]
    headings += ["--format pcd / rosbags", "last tenth / rosbags' last tenth"]
    common.table(f"{title}: {frames:,} frames of {points:,} points", headings, rows)


def peak_memory(*arguments: Any) -> str:
    command = [sys.executable, "-c", MEASURE_MEMORY, *arguments]
    printed = subprocess.check_output(command, stderr=subprocess.DEVNULL)
    return f"{float(printed.split()[-1]):.0f}"


def measure_memory() -> None:
    rows = []
    for name, kind in serialized(MEMORY_POINTS).items():
        peaks = []
        for frames in MEMORY_FRAMES:
            with tempfile.TemporaryDirectory() as folder:
                path = record(Path(folder, "bag"), kind, frames)
                as_bag = peak_memory("convert", path, "-o", Path(folder, "a"))
                as_files = peak_memory("convert", path, "-o", Path(folder, "b"), "--format", "pcd")
                peaks.append([peak_memory("frames", path), as_bag, as_files])
        rows.append([name, *map(" / ".join, zip(*peaks, strict=True))])
    lengths = " / ".join(f"{frames:,}" for frames in MEMORY_FRAMES)
    title = f"Peak MB for {lengths} frames of {MEMORY_POINTS:,} points"
    common.table(title, ["", "open_bag", "convert", "--format pcd"], rows)


def main() -> None:
    for title, (points, frames) in SIZES.items():
        with tempfile.TemporaryDirectory() as folder:
            time_reading(Path(folder), title, points, frames)
    measure_memory()
