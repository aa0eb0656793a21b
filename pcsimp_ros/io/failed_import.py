"""Tells a library that does not load from a file that the library cannot read."""

import sys

from pcsimp_ros.errors import PcsimpError, brief
from pcsimp_ros.extras import MissingPackageError


def import_failure(error: Exception) -> PcsimpError:
    """Returns the error to raise in place of one that an import has raised."""
    if isinstance(error, ModuleNotFoundError):
        return MissingPackageError(error)
    return PcsimpError(
        f"a library that this needs does not load ({brief(error)}); install it again, "
        f"for the NumPy that {sys.executable} has"
    )
