"""Errors whose messages are written for users: one line with the cause and the remedy."""


class PcsimpError(Exception):
    """Base of every error that pcsimp_ros raises on purpose."""


class SettingError(PcsimpError, ValueError):
    """A setting is unknown or has a value that cannot be used."""


class InputError(PcsimpError, ValueError):
    """An array, message, file or bag cannot be read."""


class OutputError(PcsimpError):
    """A result cannot be written."""
