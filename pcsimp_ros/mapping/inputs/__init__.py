"""Recordings and trajectory files, fed to a mapper as the node would feed it."""
