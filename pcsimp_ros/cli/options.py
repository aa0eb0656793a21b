"""Flags and checks that commands share."""

import argparse
import math
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from pcsimp_ros.errors import OutputError
from pcsimp_ros.io.bags import BAG_SUFFIXES, METADATA
from pcsimp_ros.settings import DEFAULTS, RULES, Settings

REDUCTION = ("count", "method", "hu", "zhang", "output")
MOST_LINKS = 40
"""Linux follows no more symbolic links than this."""


def add_settings(parser: argparse.ArgumentParser, wanted: Collection[str], **aliases: str) -> None:
    """Adds a flag for each setting whose name or group is wanted."""
    group = parser.add_argument_group("settings")
    for name, rule in RULES.items():
        if name not in wanted and rule.group not in wanted:
            continue
        flags = [*([aliases[name]] if name in aliases else []), f"--{name.replace('_', '-')}"]
        default = "" if DEFAULTS[name] in (None, "") else f" (default: {DEFAULTS[name]})"
        style: dict[str, Any] = {"type": rule.kind, "metavar": "|".join(rule.choices) or "VALUE"}
        if rule.kind is bool:
            style, default = {"action": argparse.BooleanOptionalAction}, ""
        elif rule.kind is not str:
            style = {"type": number, "metavar": "N"}
        text = rule.help + default
        group.add_argument(*flags, dest=name, default=argparse.SUPPRESS, help=text, **style)


def given_settings(options: argparse.Namespace) -> dict[str, Any]:
    return {name: value for name, value in vars(options).items() if name in RULES}


def settings_from(options: argparse.Namespace) -> Settings:
    return Settings(**given_settings(options))


def number(text: str) -> float:
    value = float(text)
    return int(value) if value.is_integer() else value


def positive(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"must be a number above 0, not {text}")
    return float(text)


def add_topics(parser: argparse.ArgumentParser) -> None:
    text = "a cloud or scan topic; may be repeated (default: all of them)"
    parser.add_argument("--topic", action="append", default=[], metavar="T", help=text)


def add_columns(parser: argparse.ArgumentParser) -> None:
    """Adds the flag that names the columns of a .bin or text file."""
    text = "the columns of a .bin or text file, in order, such as x,y,z,intensity"
    parser.add_argument("--columns", type=column_names, default=(), metavar="NAMES", help=text)


def column_names(text: str) -> tuple[str, ...]:
    """Parses the value of --columns."""
    names = tuple(re.split(r"\s*,\s*|\s+", text.strip()))
    if any([name.lower() for name in names].count(axis) != 1 for axis in "xyz"):
        raise argparse.ArgumentTypeError(f"must name each of x, y and z once, not {text}")
    return names


def add_force(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--force", action="store_true", help="replace output that exists")


def check_output(output: Path, inputs: Collection[Path], *, force: bool) -> None:
    """Refuses, before any work, an output that would cost the user a file."""
    target = output.resolve()
    for path in inputs:
        if _would_replace(target, path.parent if path.name == METADATA else path):
            raise OutputError(f"{output} would overwrite the input {path}; choose another name")
    if target.exists() and not force:
        raise OutputError(f"{output} exists; choose another name, or add --force to replace it")
    if target.is_dir():
        files = [p.name for p in target.iterdir()]
        parts = [name for name in files if name.endswith((*BAG_SUFFIXES, "-wal", "-shm"))]
        if files and set(files) - set(parts) != {"metadata.yaml"}:
            raise OutputError(
                f"{output} is a folder with more than a bag in it; it is not replaced"
            )
    elif target.exists() and not target.is_file():
        raise OutputError(f"{output} is not an ordinary file; choose another name")


def _would_replace(target: Path, source: Path) -> bool:
    """Returns whether replacing `target` would take away any file that `source` leads to."""
    if not (target.exists() and source.exists()):
        return target in source.resolve().parents
    if target.samefile(source) or source.resolve() in target.parents:
        return True
    files = [source, *(source.iterdir() if source.is_dir() else [Path(f"{source}-wal")])]
    return any(target in (place, *place.parents) for file in files for place in _link_chain(file))


def _link_chain(path: Path) -> Iterator[Path]:
    """Yields where the path is, and then each place that its symbolic links lead to."""
    for _ in range(MOST_LINKS):
        path = path.parent.resolve() / path.name if path.name != ".." else path.resolve()
        yield path
        if not path.is_symlink():
            return
        path = path.parent / path.readlink()
