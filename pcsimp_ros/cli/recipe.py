"""The flags that made a reference. It holds them, so that `check` needs none repeated."""

import argparse
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pcsimp_ros.cli.options import given_settings
from pcsimp_ros.errors import InputError
from pcsimp_ros.io.bags.cut import Cut
from pcsimp_ros.settings import DEFAULT_SETTINGS, Settings

KEY = "pcsimp_recipe"
"""Its name in a bag's custom data."""
_COUNTS = {"ratio", "points", "max_gap"}
"""A flag for one of these replaces all that the reference holds."""


@dataclass(frozen=True)
class Recipe:
    """The settings that were given, and the topics and the part of a bag that were chosen."""

    settings: dict[str, Any] = field(default_factory=dict)
    topics: list[str] = field(default_factory=list)
    times: dict[str, float] = field(default_factory=dict)
    """The values of --start and --duration, if they were given."""

    @classmethod
    def of(cls, options: argparse.Namespace) -> "Recipe":
        """Returns the recipe of a command line."""
        times = {"start": options.start_time, "duration": options.duration}
        given_times = {name: value for name, value in times.items() if value is not None}
        return cls(given_settings(options), options.topic, given_times)

    @classmethod
    def parse(cls, text: str, source: Path) -> "Recipe":
        """Returns the recipe that `source` holds. An empty text gives the defaults."""
        try:
            values = json.loads(text or "{}")
            topics = list(map(str, values.get("topics", [])))
            recipe = cls(dict(values.get("settings", {})), topics, dict(values.get("times", {})))
            recipe.as_settings()
            recipe.as_cut()
        except (ValueError, TypeError, AttributeError) as error:
            raise InputError(
                f"the settings in {source} cannot be used ({error}); make it again"
            ) from error
        return recipe

    @property
    def text(self) -> str:
        """The recipe as it is stored. The number of threads changes no result, and is left out."""
        settings = {name: value for name, value in self.settings.items() if name != "threads"}
        if not (settings or self.topics or self.times):
            return ""
        values = {"settings": settings, "topics": self.topics}
        if self.times:
            values["times"] = self.times
        return json.dumps(values, sort_keys=True, separators=(",", ":"))

    def overruled_by(self, flags: "Recipe") -> "Recipe":
        """Returns this recipe with the other's settings, topics and times in place of its own."""
        dropped = _COUNTS if _COUNTS & flags.settings.keys() else set()
        kept = {name: value for name, value in self.settings.items() if name not in dropped}
        return Recipe(kept | flags.settings, flags.topics or self.topics, self.times | flags.times)

    def as_settings(self) -> Settings:
        """Returns the checked settings, with defaults for those that are left out."""
        return DEFAULT_SETTINGS.changed(**self.settings)

    def as_cut(self) -> Cut:
        """Returns the checked part of a bag."""
        return Cut(**self.times)
