"""Reduce point clouds to an exact number of real points while keeping their geometry."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pcsimp_ros.codec.api import Decompressed, compress, decompress
    from pcsimp_ros.core.api import Clusters, Result, density_kmeans, simplify
    from pcsimp_ros.errors import InputError, OutputError, PcsimpError, SettingError
    from pcsimp_ros.library.bags import Recording, open_bag
    from pcsimp_ros.library.cloud import Cloud
    from pcsimp_ros.library.files import read, write
    from pcsimp_ros.library.maps import Mapper, build_map
    from pcsimp_ros.library.warning import PcsimpWarning

__version__ = "0.3.0"
__all__ = [
    "Cloud",
    "Clusters",
    "Decompressed",
    "InputError",
    "Mapper",
    "OutputError",
    "PcsimpError",
    "PcsimpWarning",
    "Recording",
    "Result",
    "SettingError",
    "build_map",
    "compress",
    "decompress",
    "density_kmeans",
    "open_bag",
    "read",
    "simplify",
    "write",
]
_NAMES_BY_MODULE = {
    "codec.api": ("Decompressed", "compress", "decompress"),
    "core.api": ("Clusters", "Result", "density_kmeans", "simplify"),
    "errors": ("InputError", "OutputError", "PcsimpError", "SettingError"),
    "library.bags": ("Recording", "open_bag"),
    "library.cloud": ("Cloud",),
    "library.files": ("read", "write"),
    "library.maps": ("Mapper", "build_map"),
    "library.warning": ("PcsimpWarning",),
}


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that the executables can size NumPy's thread pools before it loads.
    for module, names in _NAMES_BY_MODULE.items():
        if name in names:
            return getattr(import_module(f"pcsimp_ros.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
