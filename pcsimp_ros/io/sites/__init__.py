"""Sites: maps that are kept as a folder of square tiles. docs/format.md specifies them."""

from pathlib import Path

SITE_SUFFIX = ".site"
INDEX, LOCK, TILES = "index.json", "lock", "tiles"
UNREAD = "unread"


def is_site(path: Path) -> bool:
    """Returns whether the path is meant as a site."""
    return path.suffix.lower() == SITE_SUFFIX


def holds_only_a_site(folder: Path) -> bool:
    """Returns whether a folder has a site's name, and nothing in it that a site does not."""
    names = {path.name for path in folder.iterdir() if not path.name.startswith(f".{INDEX}")}
    return is_site(folder) and names <= {INDEX, LOCK, TILES}
