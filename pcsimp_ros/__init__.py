"""Reduce point clouds to an exact number of real points while keeping their geometry."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pcsimp_ros.codec.api import Decompressed, compress, decompress
    from pcsimp_ros.core.api import Clusters, Result, density_kmeans, simplify

__version__ = "0.2.0"
__all__ = [
    "Clusters",
    "Decompressed",
    "Result",
    "compress",
    "decompress",
    "density_kmeans",
    "simplify",
]
_OF_THE_CODEC = ("Decompressed", "compress", "decompress")


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that the executables can size NumPy's thread pools before it loads.
    if name in __all__:
        package = "codec" if name in _OF_THE_CODEC else "core"
        return getattr(import_module(f"pcsimp_ros.{package}.api"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
