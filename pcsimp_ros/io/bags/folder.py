"""Finds the files of a rosbag2 folder. Its metadata may be missing, stale or cut off."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from pcsimp_ros.errors import InputError
from pcsimp_ros.io.bags import BAG_SUFFIXES, METADATA
from pcsimp_ros.io.bags.storage import portable_qos

_DIGITS = 20
"""Numbers in names are padded to this length, so that part 10 sorts after part 9."""


@dataclass
class Contents:
    """A bag's files, and what its metadata say of them."""

    files: list[Path]
    """The storage files, in the order of recording."""
    offered_qos: dict[str, str] = field(default_factory=dict)
    message_count: int | None = None
    """What the metadata claim, if they list every file."""
    custom_data: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


def list_contents(path: Path) -> Contents:
    """Returns the files of a folder, or the one file that the path names."""
    if not path.is_dir():
        return Contents([path])
    present = bag_files(path)
    contents = read_metadata(path / METADATA)
    if not contents.files:
        if len({recording_name(file) for file in present}) != 1:
            found = "several recordings; name one" if present else "no bag; name a bag or a file"
            raise InputError(f"the folder holds {found}")
        contents.files = present
        return contents

    listed = {file.name.removesuffix(".zstd") for file in contents.files}
    recordings = {recording_name(file) for file in contents.files}
    for file in present:
        if file.name.removesuffix(".zstd") in listed:
            continue
        if recording_name(file) in recordings:
            contents.files = sorted([*contents.files, file], key=_natural_order)
            contents.message_count = None
            contents.warnings.append(
                f"{file} is not listed in {METADATA}, and is read all the same"
            )
        else:
            contents.warnings.append(f"{file} is no part of this bag, and is not read")
    return contents


def bag_files(folder: Path) -> list[Path]:
    """Returns the storage files that lie in the folder itself, in the order of their numbers."""
    present = {
        file
        for file in folder.iterdir()
        if file.suffix.lower() in BAG_SUFFIXES and not file.is_dir()
        if not file.name.startswith("._")  # macOS leaves such twins on foreign drives.
    }
    # Playing a compressed bag leaves its unpacked twin beside it.
    present -= {file.with_suffix("") for file in present if file.suffix == ".zstd"}
    return sorted(present, key=_natural_order)


def read_metadata(path: Path) -> Contents:
    """Returns what a metadata file says. If it is missing or damaged, it lists no files."""
    if not path.exists() or not path.stat().st_size:
        return Contents([])
    try:
        info = YAML(typ="safe").load(path)["rosbag2_bagfile_information"]
        topics = [entry["topic_metadata"] for entry in info["topics_with_message_count"]]
        return Contents(
            [path.with_name(Path(name).name) for name in info["relative_file_paths"]],
            {topic["name"]: portable_qos(topic.get("offered_qos_profiles")) for topic in topics},
            info.get("message_count"),
            dict(info.get("custom_data") or {}),
        )
    except (YAMLError, KeyError, TypeError, ValueError):
        return Contents([], warnings=[f"{path} is incomplete, so the files beside it are read"])


def recording_name(file: Path) -> str:
    """Returns the name without its extensions and the number of the part."""
    return re.sub(r"(_\d+)?(\.(bag|mcap|db3|zstd|active))+$", "", file.name, flags=re.IGNORECASE)


def _natural_order(file: Path) -> tuple[str, str]:
    padded = re.sub(r"\d+", lambda number: number[0].zfill(_DIGITS), file.name)
    return recording_name(file), padded
