"""Tells a program's user what a command would have printed as a note or a warning."""

import warnings
from collections.abc import Iterable


class PcsimpWarning(UserWarning):
    """Something was left out or rounded, but the call has succeeded."""


def warn_of(notes: Iterable[str]) -> None:
    """Issues each note as a warning from the line that called the public function."""
    for note in notes:
        warnings.warn(note, PcsimpWarning, stacklevel=3)
