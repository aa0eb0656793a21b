"""The flags that made a reference. It holds them, so that `check` needs none repeated."""

import argparse
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pcsimp_ros.cli.options import given_settings
from pcsimp_ros.errors import InputError
from pcsimp_ros.settings import DEFAULT_SETTINGS, Settings

KEY = "pcsimp_recipe"
"""Its name in a bag's custom data."""
_COUNTS = {"ratio", "points", "max_gap"}
"""A flag for one of these replaces all that the reference holds."""


@dataclass(frozen=True)
class Recipe:
    """The settings that were given, and the topics that were chosen."""

    settings: dict[str, Any] = field(default_factory=dict)
    topics: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, options: argparse.Namespace) -> "Recipe":
        """Returns the recipe of a command line."""
        return cls(given_settings(options), options.topic)

    @classmethod
    def parse(cls, text: str, source: Path) -> "Recipe":
        """Returns the recipe that `source` holds. An empty text gives the defaults."""
        try:
            values = json.loads(text or "{}")
            recipe = cls(dict(values.get("settings", {})), list(map(str, values.get("topics", []))))
            recipe.as_settings()
        except (ValueError, TypeError, AttributeError) as error:
            raise InputError(
                f"the settings in {source} cannot be used ({error}); make it again"
            ) from error
        return recipe

    @property
    def text(self) -> str:
        """The recipe as it is stored. The number of threads changes no result, and is left out."""
        settings = {name: value for name, value in self.settings.items() if name != "threads"}
        if not settings and not self.topics:
            return ""
        values = {"settings": settings, "topics": self.topics}
        return json.dumps(values, sort_keys=True, separators=(",", ":"))

    def overruled_by(self, flags: "Recipe") -> "Recipe":
        """Returns this recipe with the other's settings and topics in place of its own."""
        dropped = _COUNTS if _COUNTS & flags.settings.keys() else set()
        kept = {name: value for name, value in self.settings.items() if name not in dropped}
        return Recipe(kept | flags.settings, flags.topics or self.topics)

    def as_settings(self) -> Settings:
        """Returns the checked settings, with defaults for those that are left out."""
        return DEFAULT_SETTINGS.changed(**self.settings)
