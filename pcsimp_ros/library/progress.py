"""A progress bar for a long call, in a terminal or a notebook."""

from collections.abc import Iterable
from typing import TypeVar

from pcsimp_ros.extras import need

Item = TypeVar("Item")


def with_progress(
    items: Iterable[Item], total: int, unit: str, shown: bool | None
) -> Iterable[Item]:
    """Passes on the items. With `shown` None, there is a bar only if stderr is a terminal."""
    if shown is False:
        return items
    tqdm = need("tqdm.auto" if shown else "tqdm")  # The first can draw in a notebook too.
    bar: Iterable[Item] = tqdm.tqdm(
        items, total=total, unit=f" {unit}", disable=False if shown else None, leave=False
    )
    return bar
