"""What the formats' headers share: a count that must be checked, and our comments."""

from typing import BinaryIO
from urllib.parse import quote, unquote

from pcsimp_ros.cloud.point_cloud import FileDetails, PointCloud
from pcsimp_ros.errors import InputError
from pcsimp_ros.settings import MOST_POINTS

FRAME_KEY, RECIPE_KEY = "frame_id", "pcsimp_recipe"
"""The first words of the comments that record the tf frame and the settings."""
FILLED_IN_MARK = "pcsimp_filled_in"
"""A comment, record or attribute of this name says that the points are not measurements."""
_PLAIN = '/{}[]:,"'
"""JSON stays readable if these are not escaped."""
_LOOK_AHEAD = 1 << 20
"""Bytes after the points that are searched for further data."""


def check_limit(count: int) -> None:
    """Refuses a cloud with more points than pcsimp takes."""
    if count > MOST_POINTS:
        raise InputError(f"it has {count:,} points, over the limit of {MOST_POINTS:,}; tile it")


def check_claim(count: int, least_bytes_each: float, available: int) -> None:
    """Refuses a count that the file is too small for, before any memory is taken for it."""
    if count < 0 or count * least_bytes_each > available:
        raise InputError(
            f"its header claims {count:,} entries, more than its {available:,} bytes hold; "
            "it is truncated, so copy or export it again"
        )
    check_limit(count)


def check_nothing_follows(file: BinaryIO, count: int, bytes_each: int) -> None:
    """Refuses a file that goes on after the points that its header claims. Padding may follow."""
    if len(file.read(_LOOK_AHEAD).strip(b"\0").strip()) >= bytes_each / 2:
        raise more_than_claimed(count)


def more_than_claimed(count: int) -> InputError:
    """Returns the error for a file whose writer did not update its header."""
    return InputError(
        f"its header claims {count:,} points, but more data follow them; it was not closed "
        "properly, so mend its count or export it again"
    )


def comments_for(cloud: PointCloud) -> list[str]:
    """Returns comments for the cloud's tf frame and recipe, and for points that are filled in."""
    values = {FRAME_KEY: quote(cloud.header.frame_id), RECIPE_KEY: quote(cloud.file.recipe, _PLAIN)}
    comments = [f"{key} {value}" for key, value in values.items() if value]
    return comments if cloud.file.is_measured else [*comments, FILLED_IN_MARK]


def details_from(comments: list[str]) -> FileDetails:
    """Returns what our comments say of the file."""
    recipe = from_comments(comments, RECIPE_KEY)
    return FileDetails(is_filled_in=FILLED_IN_MARK in comments, recipe=recipe)


def from_comments(comments: list[str], key: str) -> str:
    """Returns the text of the comment with this first word, or an empty one."""
    found = (c.removeprefix(key) for c in comments if c.startswith(f"{key} "))
    return unquote(next(found, "").strip())
