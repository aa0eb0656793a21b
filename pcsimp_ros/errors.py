"""Errors whose messages are written for users: one line with the cause and the remedy."""

_LONGEST_QUOTE = 120


class PcsimpError(Exception):
    """Base of every error that pcsimp_ros raises on purpose."""


class SettingError(PcsimpError, ValueError):
    """A setting is unknown or has a value that cannot be used."""


class InputError(PcsimpError, ValueError):
    """An array, message, file or bag cannot be read."""


class OutputError(PcsimpError):
    """A result cannot be written."""


def brief(error: Exception) -> str:
    """Returns the start of another library's error message, or else the name of its type."""
    return str(error)[:_LONGEST_QUOTE] or type(error).__name__


def describe(error: BaseException) -> str:
    """Returns the message of an error that we raised, or all that is known of any other."""
    return str(error) if isinstance(error, PcsimpError) else repr(error)
