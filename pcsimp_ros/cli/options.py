"""The flags that commands share."""

import argparse
import math
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from pcsimp_ros.cloud.records import AXES
from pcsimp_ros.errors import SettingError
from pcsimp_ros.io.bags.cut import Cut
from pcsimp_ros.setting_rules import Group, Rule
from pcsimp_ros.settings import DEFAULTS, RULES, Settings, names_in

METHOD = names_in(Group.METHOD, Group.HU, Group.ZHANG)
REDUCTION = METHOD | names_in(Group.COUNT, Group.MESSAGES)
FILTERING = names_in(Group.FILTERS) | {"deskew", "map_frame", "pose_topic", "pose_wait"}
PRECISIONS = names_in(Group.FILES) - {"map_bytes", "max_error"}
MAP_ALIASES = {"map_frame": "--frame", "map_bytes": "--bytes"}
CUT_FLAGS = ("start_time", "duration")


def add_settings(
    parser: argparse.ArgumentParser,
    names: Collection[str],
    aliases: Mapping[str, str] | None = None,
) -> None:
    """Adds a flag for each of these settings, under its group's heading. Some get a second name."""
    for group in Group:
        wanted = [name for name, rule in RULES.items() if name in names and rule.group is group]
        section = parser.add_argument_group(group.value)
        for name in wanted:
            if name == "start":  # It shares its flag with the start of a cut.
                words = RULES[name].choices
                parser.set_defaults(start_words=words)
                section.description = f"--start {'|'.join(words)}: {RULES[name].help}"
                continue
            flags = [f"--{name.replace('_', '-')}"]
            if aliases and name in aliases:
                flags.insert(0, aliases[name])
            details = _flag_details(RULES[name], DEFAULTS[name])
            section.add_argument(*flags, dest=name, default=argparse.SUPPRESS, **details)


class _Join(argparse.Action):
    """Hands a list on as one text, so that its items may be parted by commas as well."""

    def __call__(self, _: Any, options: argparse.Namespace, words: Any, __: Any = None) -> None:
        setattr(options, self.dest, " ".join(words))


class _Start(argparse.Action):
    """A number is where a cut of a bag starts, and a word is the k-means' setting `start`."""

    def __call__(self, _: Any, options: argparse.Namespace, text: Any, __: Any = None) -> None:
        if text in getattr(options, "start_words", ()):
            options.start = text
            return
        try:
            options.start_time = Cut(start=float(text)).start
        except ValueError as error:
            raise argparse.ArgumentError(self, f"must be 0 or more seconds, not {text}") from error


def _flag_details(rule: Rule, default: Any) -> dict[str, Any]:
    if rule.kind is bool:
        text = f"{rule.help} It is {'on' if default else 'off'} by default."
        return {"action": argparse.BooleanOptionalAction, "help": text}
    if rule.kind is tuple:
        return {"action": _Join, "nargs": "+", "metavar": "N", "help": rule.help}
    text = rule.help if default in (None, "") else f"{rule.help} The default is {default}."
    if rule.kind is str:
        return {"metavar": "|".join(rule.choices) or "NAME", "help": text}
    return {"type": number, "metavar": "N", "help": text}


def given_settings(options: argparse.Namespace) -> dict[str, Any]:
    """Returns the settings that the command line names."""
    return {name: value for name, value in vars(options).items() if name in RULES}


def settings_from(options: argparse.Namespace) -> Settings:
    """Returns the checked settings, with defaults for those that the command line leaves out."""
    return Settings(**given_settings(options))


def add_input(
    parser: argparse.ArgumentParser,
    text: str = "Read this bag or file, or each one in this folder.",
) -> None:
    """Adds the input of a command that takes a bag or a file, and the flag for a file's columns."""
    parser.add_argument("input", type=Path, metavar="IN", help=text)
    add_columns(parser)


def add_columns(parser: argparse.ArgumentParser) -> None:
    """Adds the flag that names a file's columns."""
    text = "Name the columns of a .bin or text file in order, as in x,y,z,intensity."
    parser.add_argument("--columns", type=column_names, default=(), metavar="NAMES", help=text)


def add_bag(parser: argparse.ArgumentParser) -> None:
    """Adds the input of a command that takes a bag."""
    parser.add_argument("input", type=Path, metavar="BAG", help="Read this recording.")


def add_topics(parser: argparse.ArgumentParser) -> None:
    """Adds the flags that choose any number of a bag's LiDAR topics, and a part of its time."""
    text = "Take this cloud or scan topic. The flag may be repeated. By default all are taken."
    parser.add_argument("--topic", action="append", default=[], metavar="T", help=text)
    add_cut(parser)


def add_one_topic(parser: argparse.ArgumentParser) -> None:
    """Adds the flag that chooses one of a bag's LiDAR topics."""
    text = "Take this topic of the bag. By default it is the one with the most data."
    parser.add_argument("--topic", metavar="T", help=text)


def add_cut(parser: argparse.ArgumentParser) -> None:
    """Adds the flags that choose a part of a bag's time."""
    add_start(parser)
    text = "Read only this many seconds of a bag. Its static transforms are kept."
    parser.add_argument("--duration", type=positive, metavar="S", help=text)


def add_start(parser: argparse.ArgumentParser) -> None:
    """Adds the flag that passes over the start of a bag."""
    text = "Start this many seconds after a bag's first message."
    parser.add_argument("--start", dest="start_time", action=_Start, metavar="S", help=text)


def cut_from(options: argparse.Namespace) -> Cut:
    """Returns the part of a bag that the command line chooses."""
    return Cut(options.start_time or 0, options.duration)


def add_map_inputs(parser: argparse.ArgumentParser) -> None:
    """Adds the flags for what a map may be built from besides a recording."""
    parser.add_argument("--extend", type=Path, metavar="MAP", help="Start from this saved map.")
    text = "If the recording lies off the site that it extends, move it onto that."
    parser.add_argument("--align", action="store_true", help=text)
    text = "Take the map's poses from this TUM or KITTI trajectory file."
    parser.add_argument("--trajectory", type=Path, metavar="FILE", help=text)
    add_columns(parser)


def add_storage(parser: argparse.ArgumentParser) -> None:
    """Adds the flag of a command that writes a bag."""
    text = "Store a bag in this way. The default is mcap, but Humble needs a plugin for that."
    parser.add_argument("--storage", choices=("mcap", "sqlite3"), help=text)


def add_bag_output(parser: argparse.ArgumentParser) -> None:
    """Adds the flags of a command that writes a bag with its clouds and scans reduced."""
    add_storage(parser)
    text = "Leave a bag's scans out, so that only the points kept of them remain."
    parser.add_argument("--replace-scans", action="store_true", help=text)


def refuse_bag_flags(options: argparse.Namespace, *names: str) -> None:
    """Raises an error if one of these flags, or one that every bag has, is given for a file."""
    of_every_bag = ("topic", "storage", "replace_scans", *CUT_FLAGS)
    refuse_flags(options, (*of_every_bag, *names), "is for bags")


def refuse_flags(options: argparse.Namespace, names: Collection[str], why: str) -> None:
    """Raises an error if one of these flags is given, since it would have no effect."""
    for name in names:
        if getattr(options, name, None):
            flag = "start" if name == "start_time" else name.replace("_", "-")
            raise SettingError(f"--{flag} {why}; leave it out")


def add_force(parser: argparse.ArgumentParser) -> None:
    """Adds the flag that allows output to be replaced."""
    parser.add_argument("--force", action="store_true", help="Replace output that exists already.")


def number(text: str) -> float:
    """Parses a number. A whole one becomes an int, so that 1e5 may be a count."""
    value = float(text)
    return int(value) if value.is_integer() else value


def count(text: str) -> int:
    """Parses a whole number above 0."""
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be 1 or more, not {text}")
    return int(text)


def positive(text: str) -> float:
    """Parses a finite number above 0."""
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"must be a number above 0, not {text}")
    return float(text)


def column_names(text: str) -> tuple[str, ...]:
    """Parses the value of --columns."""
    names = tuple(re.split(r"\s*,\s*|\s+", text.strip()))
    if any([name.lower() for name in names].count(axis) != 1 for axis in AXES):
        raise argparse.ArgumentTypeError(f"must name each of x, y and z once, not {text}")
    return names
