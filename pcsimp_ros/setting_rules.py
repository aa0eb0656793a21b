"""How a setting is described and checked. The settings themselves are in settings.py."""

import numbers
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, cast

from pcsimp_ros.errors import SettingError


class Group(Enum):
    """The heading under which --help and the manual list a setting. Everyday ones come first."""

    COUNT = "How many points to keep"
    FILTERS = "Before simplifying"
    MAP = "The map"
    FLAT = "Scans and grids for 2D programs"
    METHOD = "The method"
    MESSAGES = "Messages"
    FILES = "Files and compression"
    NODE = "The node"
    HU = "Constants of Hu et al.'s features and rings"
    ZHANG = "Constants of Zhang et al.'s clustering"


@dataclass(frozen=True)
class Rule:
    """What a setting means and which values it takes."""

    group: Group
    kind: type
    help: str
    low: float = 0
    high: float = 0
    above_low: bool = False
    """Whether `low` itself is excluded."""
    choices: tuple[str, ...] = ()
    optional: bool = False
    """Whether the value may be None, which means that it is not set."""
    live: bool = True
    """Whether the value may change while the node is configured."""
    lengths: tuple[int, ...] = ()
    """A tuple with one of these lengths holds lower bounds and then upper ones. Others, names."""
    is_sectors: bool = False
    """Whether the tuple holds pairs of angles instead, each from `low` to `high`."""

    @property
    def allowed(self) -> str:
        """The values that are allowed, in words."""
        if self.choices:
            return " or ".join(self.choices)
        if self.is_sectors:
            limits = f"from {self.low:g} to {self.high:g}"
            return f"up to {len(self.lengths)} pairs of different angles {limits}"
        if self.kind is tuple:
            counts = " or ".join(map(str, self.lengths))
            return f"{counts} numbers, the lower bounds first" if counts else "a list of names"
        if self.kind is bool:
            return "true or false"
        if self.kind is str:
            return "text"
        noun = "a whole number" if self.kind is int else "a number"
        low, high = (f"{v:,}" if self.kind is int else f"{v:g}" for v in (self.low, self.high))
        span = f"above {low} and at most" if self.above_low else f"from {low} to"
        return f"{noun} {span} {high}"

    def check(self, name: str, value: Any) -> Any:
        """Returns the value as the setting's own type, or raises an error with what is allowed."""
        if value is None and self.optional:
            return None
        if isinstance(value, bool) and "on" in self.choices:
            return "on" if value else "off"  # YAML reads a bare on or off as true or false.
        if self.kind is tuple:
            items = self._items(value)
            fits = items is not None
            value = items if fits else value
        elif self.kind in (bool, str):
            fits = isinstance(value, self.kind) and (not self.choices or value in self.choices)
        else:
            fits = (
                isinstance(value, numbers.Real)
                and not isinstance(value, bool)
                and self.low <= cast(float, value) <= self.high
                and not (self.above_low and value == self.low)
                and (self.kind is float or float(value).is_integer())
            )
        if not fits:
            raise SettingError(f"{name} must be {self.allowed}, not {value!r}")
        return self.kind(value)

    def _items(self, value: Any) -> tuple[Any, ...] | None:
        """Returns the items of a list, or of text with commas, if they are allowed."""
        if isinstance(value, str):
            value = value.strip("[] ").replace(",", " ").split()
        try:
            items = tuple(float(item) if self.lengths else item for item in value)
        except (TypeError, ValueError):
            return None
        if not self.lengths:
            return items if all(isinstance(item, str) for item in items) else None
        if self.is_sectors:
            are_angles = all(self.low <= item <= self.high for item in items)
            are_angles &= all(a != b for a, b in zip(items[::2], items[1::2], strict=False))
            return items if are_angles and len(items) in (0, *self.lengths) else None
        half = len(items) // 2
        is_ordered = all(low < high for low, high in zip(items[:half], items[half:], strict=False))
        return items if len(items) in (0, *self.lengths) and is_ordered else None


def setting(default: Any, group: Group, text: str, *, kind: type | None = None, **rule: Any) -> Any:
    """Declares a field of Settings. `kind` is needed only if the default is None."""
    described = Rule(group, kind or type(default), text, optional=default is None, **rule)
    return field(default=default, metadata={"rule": described})


def positive_or_unset(group: Group, text: str, *, high: float = 1e15, live: bool = True) -> Any:
    """Declares a field that is None by default, and otherwise a number above 0."""
    return setting(None, group, text, kind=float, high=high, above_low=True, live=live)
