"""Loads a saved map that is only to be published."""

import numpy as np

from pcsimp_ros.mapping.mapper import Mapper
from pcsimp_ros.mapping.output.saving import load_map, map_path
from pcsimp_ros.mapping.sites.cutting import samples


def serve(mapper: Mapper) -> list[str]:
    """Loads map_file, and shows a site from its middle. Returns what to tell the user."""
    path = map_path(mapper.settings)
    notes = load_map(path, mapper)
    look_from_the_middle(mapper)
    return [f"serving {path}", *notes]


def look_from_the_middle(mapper: Mapper) -> None:
    """Shows a resumed site around its most central point, until the robot's place is known."""
    contents = mapper.state().contents if mapper.builder.pager else None
    if contents and len(xyz := samples(contents, ()).xyz):
        mapper.visit(xyz[np.abs(xyz - np.median(xyz, axis=0)).sum(axis=1).argmin()])
